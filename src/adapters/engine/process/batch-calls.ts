import { TunesmithError } from "../../../domain/errors.ts";
import { unlessAborted } from "../../../domain/unless-aborted.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import type { TextScore, TextToScore } from "../sampling/score-texts.ts";

interface LogprobBatch {
  readonly texts: TextToScore[];
  readonly scores: Promise<TextScore[]>;
  readonly abandon: AbortController;
  listeners: number;
}

/**
 * Batches the logprob calls of one tick into one message. Batching in the engine's process instead would let pipe
 * timing decide the packing, and so the last bits of each logprob.
 */
export function batchLogprobCalls(
  send: (texts: readonly TextToScore[], signal: AbortSignal) => Promise<TextScore[]>,
): Sampler["logprobs"] {
  let gathering: LogprobBatch | undefined;

  const startBatch = (): LogprobBatch => {
    const [texts, abandon] = [[] as TextToScore[], new AbortController()];
    const scores = afterMicrotasks().then(() => {
      gathering = undefined;
      return send(texts, abandon.signal);
    });
    return { texts, scores, abandon, listeners: 0 };
  };

  return async (tokens, signal, from = 1) => {
    signal?.throwIfAborted();
    if (!gathering || gathering.abandon.signal.aborted) gathering = startBatch();
    const batch = gathering;
    const index = batch.texts.push({ tokens, from }) - 1;
    batch.listeners++;
    try {
      const score = (await unlessAborted(batch.scores, signal))[index]!;
      if ("refusal" in score) throw new TunesmithError("invalid_request", score.refusal);
      return score.logprobs;
    } finally {
      if (--batch.listeners === 0) batch.abandon.abort();
    }
  };
}

/** Resolves after all pending microtasks have run, including those that they queue, and before any I/O. */
export function afterMicrotasks(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}
