import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { condaPackage } from "./llama-cpp.ts";
import { canIsolate, LOOPBACK_ONLY } from "./loopback.ts";

/** Creates a model from a folder's Modelfile and sends it requests for /api/chat, with no network but loopback. */
export async function ollamaReplies(folder: string, requests: readonly object[], { skip }) {
  const program = canIsolate() && (await condaPackage("ollama", "0.24.0=cpu*"));
  if (!program) return skip("Ollama is installed with micromamba, and run with unshare");
  const home = scratchFolder({ "requests.json": requests });
  const script = [process.execPath, join(import.meta.dirname, "ollama-chats.mjs"), program("ollama")];
  const env = { PATH: process.env.PATH, HOME: home, OLLAMA_NO_CLOUD: "1" };
  const args = [...LOOPBACK_ONLY, ...script, join(home, "requests.json")];
  return JSON.parse((await promisify(execFile)("unshare", args, { cwd: folder, env })).stdout);
}
