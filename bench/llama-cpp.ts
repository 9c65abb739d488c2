/** llama.cpp at its best on this machine. */
import { execFile } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { HUGE_PAGES } from "../src/adapters/shared/child-process.ts";
import { CACHE, llamaCpp } from "../test/reference/support/llama-cpp.ts";
import { pythonEnv } from "../test/reference/support/python.ts";

const run = promisify(execFile);

/** The release of llama-cpp-python whose copy of ggml has the same interface as conda-forge's llama.cpp. */
const SOURCE_VERSION = "0.3.24";

/**
 * Returns a function that gives llama.cpp's seconds for a batch, or undefined without micromamba. It uses llama.cpp's
 * own batch benchmark, which picks no tokens and so is an upper bound, and takes the fastest of its attention kernels.
 */
export async function llamaTimer(model: string, type: "Q8_0" | "F32") {
  const llama = process.platform === "linux" && (await llamaCpp(model, type));
  if (!llama) return undefined;
  const env = { ...HUGE_PAGES, ...process.env, LD_PRELOAD: (await nativeKernels()).join(":") };
  return async ({ batch, promptTokens, newTokens, threads = availableParallelism() }) => {
    const sizes = ["-npp", promptTokens, "-ntg", newTokens, "-npl", batch, "-c", 4096, "-t", threads];
    const seconds = [];
    for (const flashAttention of ["on", "off"]) {
      // Its BLAS device would only slow it.
      const args = ["-m", llama.gguf, ...sizes, "-fa", flashAttention, "-dev", "none", "--output-format", "jsonl"];
      const { stdout, stderr } = await run(llama.program("llama-batched-bench"), args.map(String), { env });
      seconds.push(JSON.parse(/^\{.*\}$/m.exec(stdout + stderr)[0]).t);
    }
    return Math.min(...seconds);
  };
}

/**
 * conda-forge compiles llama.cpp's kernels without AVX, which makes them several times slower. So they are compiled for
 * this processor on first use, which needs CMake and a C++ compiler, and are loaded in place of conda-forge's.
 */
async function nativeKernels() {
  const cwd = join(CACHE, "ggml");
  const libraries = ["base", "cpu"].map((name) => join(cwd, `build/bin/libggml-${name}.so`));
  if (libraries.every((library) => existsSync(library))) return libraries;

  console.error("Compiling llama.cpp's kernels for this processor, which takes a few minutes.");
  mkdirSync(cwd, { recursive: true });
  const { executable } = await pythonEnv("transformers", []);
  const download = ["download", "--no-deps", "--no-binary", "llama-cpp-python", `llama-cpp-python==${SOURCE_VERSION}`];
  await run(executable, ["-m", "pip", ...download], { cwd });
  const source = `llama_cpp_python-${SOURCE_VERSION}`;
  await run("tar", ["xzf", `${source}.tar.gz`], { cwd });
  const options = ["CMAKE_BUILD_TYPE=Release", "GGML_NATIVE=ON", "LLAMA_BUILD_COMMON=OFF", "LLAMA_BUILD_APP=OFF"];
  await run("cmake", ["-S", `${source}/vendor/llama.cpp`, "-B", "build", ...options.map((each) => `-D${each}`)], {
    cwd,
  });
  const build = ["--build", "build", "--target", "ggml-cpu", "-j", String(availableParallelism())];
  await run("cmake", build, { cwd, maxBuffer: 2 ** 28 });
  return libraries;
}
