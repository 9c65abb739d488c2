import type { Tokens } from "../chat/tokens.ts";
import type { TokenizedExample } from "../models/renderers/renderer.ts";
import { sum } from "../statistics/moments.ts";

/** One training sequence, already shifted: the model reads `input[0..i]` and is scored on `targets[i]`. */
export interface Datum {
  readonly input: Tokens;
  readonly targets: Tokens;
  /** A loss weight of any sign for each position, or an advantage for the RL losses. Zero leaves the position out. */
  readonly weights: readonly number[];
  /** The sampler's logprob of each target, which every loss but cross-entropy needs. */
  readonly sampledLogprobs?: readonly number[];
}

/** For each datum of a batch, the logprob of each target. */
export type Logprobs = readonly (readonly number[])[];

/**
 * Truncates an example to `maxLength` tokens and shifts it into inputs and targets. The weights are scaled to sum to 1,
 * so that a long reply counts no more than a short one. Returns undefined if no trained token is left.
 */
export function toDatum(example: TokenizedExample, maxLength = Number.POSITIVE_INFINITY): Datum | undefined {
  const tokens = example.tokens.slice(0, maxLength);
  const weights = example.weights.slice(1, maxLength);
  const total = sum(weights);
  if (total === 0) return undefined;
  return {
    input: tokens.slice(0, -1),
    targets: tokens.slice(1),
    // Back ends hold weights as float32, so metrics are computed from the same values.
    weights: weights.map((weight) => Math.fround(weight / total)),
  };
}

/** Whether `maxLength` cuts off any trained token. The first one lost is the token that teaches the model to stop. */
export function losesTrainedTokens(example: TokenizedExample, maxLength: number): boolean {
  return example.weights.findLastIndex((weight) => weight > 0) >= maxLength;
}
