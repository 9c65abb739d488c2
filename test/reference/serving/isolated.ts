import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { LOOPBACK_ONLY } from "../support/loopback.ts";
import type { Python } from "../support/python.ts";

const DOWNLOAD = `import sys, huggingface_hub
huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=["*.json", "*.txt", "model.safetensors"])`;

/**
 * Runs a script of this folder against a service, with no network but loopback. Its arguments are the service's URL, a
 * folder, the model and `more`. It leaves its findings in that folder, as answer.json.
 */
export async function runClient(python: Python, script: string, model: string, ...more: string[]) {
  const [run, folder] = [promisify(execFile), scratchFolder()];
  await run(python.executable, ["-c", DOWNLOAD, model]);
  const [launcher, path] = ["isolated-client.ts", script].map((file) => join(import.meta.dirname, file));
  const command = [process.execPath, "--import", "tsx", launcher, python.executable, path, folder, model, ...more];
  const env = { ...process.env, HF_HUB_OFFLINE: "1", HF_DATASETS_CACHE: folder };
  await run("unshare", [...LOOPBACK_ONLY, ...command], { env, maxBuffer: 2 ** 28 });
  return JSON.parse(readFileSync(join(folder, "answer.json"), "utf8"));
}
