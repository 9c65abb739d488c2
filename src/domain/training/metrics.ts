import type { ModelProfile } from "../models/model-profile.ts";
import { sum } from "../statistics/moments.ts";
import type { Datum, Logprobs } from "./datum.ts";

/** Metric values by name, with the names that tinker-cookbook uses. Null replaces NaN, which JSON cannot hold. */
export type TrainingMetrics = Record<string, number | null>;

type ModelVocabulary = Pick<ModelProfile, "tokenizer" | "specialIds">;

export function trainMetrics(data: readonly Datum[], logprobs: Logprobs, model: ModelVocabulary): TrainingMetrics {
  return {
    num_sequences: data.length,
    num_tokens: sum(data.map(({ input }) => input.length)),
    num_loss_tokens: totalWeight(data),
    train_mean_nll: meanNll(data, logprobs),
    train_mean_bpb: bitsPerByte(data, logprobs, model),
  };
}

export function testMetrics(data: readonly Datum[], logprobs: Logprobs, model: ModelVocabulary): TrainingMetrics {
  return { "test/nll": meanNll(data, logprobs), "test/bpb": bitsPerByte(data, logprobs, model) };
}

export function meanNll(data: readonly Datum[], logprobs: Logprobs): number | null {
  // A logprob at a weight of zero may be anything, NaN included.
  const weighted = data.map(({ weights }, row) =>
    sum(weights.map((w, i) => (w === 0 ? 0 : w * (logprobs[row]?.[i] ?? Number.NaN)))),
  );
  return finite(-sum(weighted) / totalWeight(data));
}

/** Computes bits per byte, which unlike the NLL is comparable across tokenizers. Special tokens do not count. */
function bitsPerByte(data: readonly Datum[], logprobs: Logprobs, model: ModelVocabulary): number | null {
  const { nats, bytes } = natsAndBytes(data, logprobs, model);
  return finite(nats / (Math.LN2 * bytes));
}

/** The total loss of the trained tokens that are not special, and the length of their text. */
export function natsAndBytes(
  data: readonly Datum[],
  logprobs: Logprobs,
  { tokenizer, specialIds }: ModelVocabulary,
): { nats: number; bytes: number } {
  let nats = 0;
  const runs: number[][] = [];
  for (const [row, { targets, weights }] of data.entries()) {
    let previous = Number.NaN;
    for (const [i, token] of targets.entries()) {
      if ((weights[i] ?? 0) <= 0 || specialIds.has(token)) continue;
      nats -= logprobs[row]?.[i] ?? Number.NaN;
      // Adjacent tokens are decoded together, because one character may take several tokens.
      if (i === previous + 1) runs.at(-1)?.push(token);
      else runs.push([token]);
      previous = i;
    }
  }
  const utf8 = new TextEncoder();
  return { nats, bytes: sum(runs.map((run) => utf8.encode(tokenizer.decode(run)).length)) };
}

function totalWeight(data: readonly Datum[]): number {
  return sum(data.map(({ weights }) => sum(weights)));
}

export function finite(value: number): number | null {
  return Number.isFinite(value) ? value : null;
}
