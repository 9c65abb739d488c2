import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HuggingFaceHub } from "../src/adapters/hub/hugging-face-hub.ts";
import { HUGE_PAGES } from "../src/adapters/shared/child-process.ts";
import { pythonEnv, TORCH } from "../test/reference/support/python.ts";

export const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** Thrown by a benchmark that lacks something it needs. */
export class Skipped extends Error {}

export async function modelFolder(source = MODEL) {
  const hub = new HuggingFaceHub(process.env, { folder: tmpdir(), models: {} });
  return (await hub.fetch({ source }, "weights")).path;
}

export function publicFile(path: string) {
  const file = join(process.env.TUNESMITH_DATA ?? "", path);
  if (!existsSync(file)) throw new Skipped(`needs ${path} in the folder that TUNESMITH_DATA names`);
  return file;
}

/** Runs a script in bench/peers/. `any` takes whatever versions TUNESMITH_PYTHON has, such as a CUDA build. */
export async function torchPeer(script: string, job: object, versions: "pinned" | "any" = "pinned") {
  const pinned = [TORCH, "transformers==5.27.1", "peft==0.22.0", "trl==1.20.0"];
  const python = await pythonEnv("transformers", versions === "pinned" ? pinned : ["torch", "transformers", "peft"]);
  const env = { ...HUGE_PAGES, HF_HUB_DISABLE_TELEMETRY: "1", HF_HUB_OFFLINE: "1" };
  return python.run(join(import.meta.dirname, "peers", script), job, env);
}

/** Without hardware for it, bfloat16 is so much slower that even a trial would take many minutes. */
export async function torchDtypes() {
  const { float32, bfloat16 } = await torchPeer("matmul.py", {});
  console.log(
    `\nPyTorch multiplies at ${float32.toFixed(0)} GFLOP/s in float32 and ${bfloat16.toFixed(0)} in bfloat16.`,
  );
  return bfloat16 > 0.5 * float32 ? ["float32", "bfloat16"] : ["float32"];
}
