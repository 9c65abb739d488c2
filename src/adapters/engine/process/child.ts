/** The entry point of the engine's process, and that process's composition root. */

import { exitWithParent, serializeError } from "../../shared/child-process.ts";
import { FolderTokenizerLoader } from "../../tokenizers/folder-tokenizer-loader.ts";
import { Host } from "./host.ts";
import type { Reply, Request } from "./protocol.ts";

const host = new Host(JSON.parse(process.argv[2]!), new FolderTokenizerLoader());
const running = new Map<number, AbortController>();

exitWithParent("tunesmith-engine");
process.on("message", (requests: Request[]) => requests.forEach(answer));

async function answer(request: Request): Promise<void> {
  if ("abort" in request) return running.get(request.id)?.abort();
  const { id, method, argument, streams } = request;
  const onToken = streams ? (token: number, rollout: number) => reply({ id, token, rollout }) : undefined;
  const controller = new AbortController();
  running.set(id, controller);
  try {
    reply({ id, result: await host[method](argument as never, controller.signal, onToken) });
  } catch (error) {
    reply({ id, error: serializeError(error) });
  } finally {
    running.delete(id);
  }
}

function reply(message: Reply): void {
  // The only failure is that the service is gone, which `disconnect` handles.
  process.send?.(message, () => {});
}
