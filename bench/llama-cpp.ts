/** llama.cpp at its best on this machine. */
import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";
import { promisify } from "node:util";
import { HUGE_PAGES } from "../src/adapters/shared/child-process.ts";
import { llamaCpp, nativeKernels } from "../test/reference/support/llama-cpp.ts";

const run = promisify(execFile);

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
