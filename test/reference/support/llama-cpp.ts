import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import { pythonEnv, TORCH } from "./python.ts";

export const CACHE = resolve(import.meta.dirname, "../../../.cache");

/** The programs of a conda-forge package, installed under .cache/ on first use. Undefined without micromamba. */
export async function condaPackage(name: string, version = "*", others: readonly string[] = []) {
  const prefix = join(CACHE, "conda", name);
  try {
    const args = ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", `${name}=${version}`, ...others];
    if (!existsSync(join(prefix, "bin"))) await promisify(execFile)("micromamba", args);
  } catch (error) {
    if (error.code === "ENOENT") return undefined;
    throw error;
  }
  return (program: string) => join(prefix, "bin", program);
}

/** llama.cpp for the CPU, and a SmolLM2 folder converted for it. */
export async function llamaCpp(modelFolder: string, type: "Q8_0" | "F32" = "Q8_0") {
  const program = await condaPackage("llama.cpp", "9222=cpu*");
  if (!program) return undefined;
  const gguf = join(CACHE, `${basename(modelFolder)}.${type.toLowerCase()}.gguf`);
  if (!existsSync(gguf)) {
    const python = await pythonEnv("transformers", [TORCH, "safetensors", "gguf"]);
    await python.run(join(import.meta.dirname, "smollm_to_gguf.py"), { folder: modelFolder, gguf, type });
  }
  return { program, gguf };
}
