import { TunesmithError } from "../../../domain/errors.ts";
import { unlessAborted } from "../../../domain/unless-aborted.ts";
import type { Sampler, TokenScores } from "../../../ports/sampler.ts";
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
): Required<Pick<Sampler, "logprobs" | "topLogprobs">> {
  let gathering: LogprobBatch | undefined;

  const startBatch = (): LogprobBatch => {
    const [texts, abandon] = [[] as TextToScore[], new AbortController()];
    const scores = afterMicrotasks().then(() => {
      gathering = undefined;
      return send(texts, abandon.signal);
    });
    return { texts, scores, abandon, listeners: 0 };
  };

  const score = async (text: TextToScore, signal?: AbortSignal): Promise<readonly TokenScores[]> => {
    signal?.throwIfAborted();
    if (!gathering || gathering.abandon.signal.aborted) gathering = startBatch();
    const batch = gathering;
    const index = batch.texts.push(text) - 1;
    batch.listeners++;
    try {
      const result = (await unlessAborted(batch.scores, signal))[index]!;
      if ("refusal" in result) throw new TunesmithError("invalid_request", result.refusal);
      return result.scores;
    } finally {
      if (--batch.listeners === 0) batch.abandon.abort();
    }
  };
  return {
    logprobs: async (tokens, signal, from = 1) => (await score({ tokens, from }, signal)).map(({ logprob }) => logprob),
    topLogprobs: (tokens, top, signal) => score({ tokens, from: 1, top }, signal),
  };
}

/** Resolves after all pending microtasks have run, including those that they queue, and before any I/O. */
export function afterMicrotasks(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}
