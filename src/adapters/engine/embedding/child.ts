/** The entry point of an embedding model's child process. Its calls take turns, one pass of the model at a time. */
import type { Matrix } from "../../../domain/analysis/nd-array.ts";
import { messageOf } from "../../../domain/errors.ts";
import type { EmbeddingResult } from "../../../ports/embedder.ts";
import { exitWithParent } from "../../shared/child-process.ts";
import type { Encoder } from "./encoder.ts";
import { loadEncoder } from "./load-encoder.ts";

export type EmbedderWork = { readonly texts: readonly string[] } | { readonly words: readonly (readonly string[])[] };
export type EmbedderRequest = { readonly id: number } & (EmbedderWork | { readonly abort: true });
export type EmbedderOutcome = { readonly result: EmbeddingResult | Matrix[] } | { readonly failure: string };
export type EmbedderReply = { readonly id: number } & EmbedderOutcome;

const running = new Map<number, AbortController>();
let loading: Promise<Encoder> | undefined;

exitWithParent("tunesmith-embedder");
process.on("message", async (request: EmbedderRequest) => {
  const { id } = request;
  if ("abort" in request) return running.get(id)?.abort();
  const controller = new AbortController();
  running.set(id, controller);
  const reply: EmbedderReply = { id, ...(await answer(request, controller.signal)) };
  running.delete(id);
  process.send?.(reply, () => {});
});

async function answer(work: EmbedderWork, signal: AbortSignal): Promise<EmbedderOutcome> {
  try {
    // A failed load is tried again by the next call, since the user may have repaired the folder.
    loading ??= loadEncoder(JSON.parse(process.argv[2]!)).catch((error) => {
      loading = undefined;
      throw error;
    });
    const encoder = await loading;
    const result = "texts" in work ? encoder.embed(work.texts, signal) : encoder.embedWords(work.words, signal);
    return { result: await result };
  } catch (error) {
    return { failure: messageOf(error) };
  }
}
