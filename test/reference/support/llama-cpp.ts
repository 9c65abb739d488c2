import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { freePort } from "./free-port.ts";
import { pythonEnv, TORCH } from "./python.ts";

const run = promisify(execFile);

export const CACHE = resolve(import.meta.dirname, "../../../.cache");

/** The programs of a conda-forge package, installed under .cache/ on first use. Undefined without micromamba. */
export async function condaPackage(name: string, version = "*", others: readonly string[] = []) {
  const prefix = join(CACHE, "conda", name);
  try {
    const args = ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", `${name}=${version}`, ...others];
    if (!existsSync(join(prefix, "bin"))) await run("micromamba", args);
  } catch (error) {
    if (error.code === "ENOENT") return undefined;
    throw error;
  }
  return (program: string) => join(prefix, "bin", program);
}

export const llamaPrograms = () => condaPackage("llama.cpp", "9222=cpu*");

/** Starts llama-server on a file, calls `use` with a function that posts JSON to it, and stops it. */
export async function withLlamaServer(gguf: string, options: readonly string[], use, env = {}) {
  const port = await freePort();
  const args = ["--model", gguf, "--port", port, "--threads", 1, "--parallel", 1, "--device", "none", ...options];
  const server = spawn((await llamaPrograms())("llama-server"), args.map(String), { env: { ...process.env, ...env } });
  const closed = once(server, "close");
  let log = "";
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (chunk) => (log = (log + chunk).slice(-3000)));
  try {
    while (!(await fetch(`http://127.0.0.1:${port}/health`).catch(() => undefined))?.ok) {
      if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server stopped:\n${log}`);
      await sleep(100);
    }
    return await use(async (path, body) => {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, { method: "POST", body: JSON.stringify(body) });
      if (!response.ok) throw new Error(`llama-server refused ${path}: ${await response.text()}`);
      return response.json();
    });
  } finally {
    server.kill("SIGKILL");
    await closed;
  }
}

/** llama.cpp for the CPU, and a SmolLM2 folder converted for it. */
export async function llamaCpp(modelFolder: string, type: "Q8_0" | "F32" = "Q8_0") {
  const program = await llamaPrograms();
  if (!program) return undefined;
  const gguf = join(CACHE, `${basename(modelFolder)}.${type.toLowerCase()}.gguf`);
  if (!existsSync(gguf)) {
    const python = await pythonEnv("transformers", [TORCH, "safetensors", "gguf"]);
    await python.run(join(import.meta.dirname, "smollm_to_gguf.py"), { folder: modelFolder, gguf, type });
  }
  return { program, gguf };
}

/** The release of llama-cpp-python whose copy of ggml has the same interface as conda-forge's llama.cpp. */
const SOURCE_VERSION = "0.3.24";

/**
 * conda-forge compiles llama.cpp's kernels without AVX, which makes them several times slower. So they are compiled for
 * this processor on first use, which needs CMake and a C++ compiler, and are loaded in place of conda-forge's.
 */
export async function nativeKernels() {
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
