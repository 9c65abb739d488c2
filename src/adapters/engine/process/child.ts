/** The entry point of the engine's process, and that process's composition root. */

import { serializeError } from "../../../domain/errors.ts";
import type { OnToken } from "../../../ports/sampler.ts";
import { exitWithParent } from "../../shared/child-process.ts";
import { FolderTokenizerLoader } from "../../tokenizers/folder-tokenizer-loader.ts";
import { EngineHost, type EngineReply, type EngineRequest } from "./host.ts";

const host = new EngineHost(JSON.parse(process.argv[2]!), new FolderTokenizerLoader());
const running = new Map<number, AbortController>();

exitWithParent("tunesmith-engine");
process.on("message", (requests: EngineRequest[]) => requests.forEach(answer));

async function answer(request: EngineRequest): Promise<void> {
  if ("abort" in request) return running.get(request.id)?.abort();
  const { id, method, argument, streams } = request;
  const onToken: OnToken | undefined = streams
    ? (token, rollout, scores) => reply({ id, token, rollout, scores })
    : undefined;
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

function reply(message: EngineReply): void {
  // Sending fails only if the parent process has exited, which the `disconnect` handler deals with.
  process.send?.(message, () => {});
}
