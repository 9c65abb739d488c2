import { largest, type Matrix, sliceOf } from "./nd-array.ts";

/** A token's text, and the probability that the model gives the token. */
export interface DecodedToken {
  readonly token: string;
  readonly probability: number;
}

/** Returns the log of the softmax's denominator. Subtracting it from a logit gives the log-probability. */
export function logSumExp(logits: Float32Array): number {
  const top = logits[indexOfLargest(logits)] as number;
  return top + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0));
}

export function indexOfLargest(values: Float32Array | Float64Array): number {
  let best = 0;
  for (let i = 1; i < values.length; i++) if ((values[i] as number) > (values[best] as number)) best = i;
  return best;
}

export function likeliestTokens(logits: Float32Array, count: number): { token: number; probability: number }[] {
  const total = logSumExp(logits);
  const probabilities = logits.map((logit) => Math.exp(logit - total));
  return falling(probabilities, count).map((token) => ({ token, probability: probabilities[token] as number }));
}

/**
 * Applies the logit lens to directions [rows, width], and returns each one's top tokens, best first. The logits of the
 * negated direction are subtracted to cancel the norm's and output layer's biases. A zero vector gives no tokens.
 */
export async function favouredTokens(
  unembed: (residuals: Matrix) => Promise<Matrix>,
  directions: Matrix,
  count: number,
): Promise<number[][]> {
  const toward = await unembed(directions);
  const away = await unembed({ ...directions, data: directions.data.map((value) => -value) });
  return Array.from({ length: directions.dims[0] ?? 0 }, (_, row) => {
    const opposite = sliceOf(away, row).data;
    const scores = sliceOf(toward, row).data.map((logit, token) => logit - (opposite[token] as number));
    // The scores are shifted to start at zero, because `largest` ignores values that are not positive.
    const lowest = scores.reduce((least, score) => Math.min(least, score));
    const raised = scores.map((score) => score - lowest);
    return falling(raised, count);
  });
}

function falling(values: Float32Array, count: number): number[] {
  return largest(values, count).sort((a, b) => (values[b] as number) - (values[a] as number));
}
