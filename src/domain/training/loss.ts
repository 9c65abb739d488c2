import type { Datum, Logprobs } from "./datum.ts";

/**
 * Tinker's losses. Each is a sum over positions, of the model's logprob p, the datum's weight A (an advantage, in
 * reinforcement learning), the sampler's logprob q, and the ratio r = exp(p - q).
 */
export type Loss =
  /** -A * p */
  | { readonly name: "cross_entropy" }
  /** -A * r */
  | { readonly name: "importance_sampling" }
  /** -min(A * r, A * clip(r)) */
  | { readonly name: "ppo"; readonly clipLow: number; readonly clipHigh: number }
  /** -A * p * clip(r), with no gradient through the clipped ratio */
  | { readonly name: "cispo"; readonly clipLow: number; readonly clipHigh: number }
  /** -A * p + beta / 2 * (p - q)^2, which counts even where A is zero */
  | { readonly name: "dro"; readonly beta: number };

export const CROSS_ENTROPY: Loss = { name: "cross_entropy" };

/** The default clipping ranges. They are bounds on the probability ratio itself, not distances from 1. */
export const DEFAULT_CLIPS = {
  ppo: { clipLow: 0.8, clipHigh: 1.2 },
  cispo: { clipLow: 0, clipHigh: 4 },
} as const;

/** The loss of a batch, from the logprob of each target. */
export function totalLoss(loss: Loss, data: readonly Datum[], logprobs: Logprobs): number {
  let total = 0;
  for (const [i, { weights, sampledLogprobs }] of data.entries()) {
    for (const [at, weight] of weights.entries()) {
      if (addsToLoss(loss, weight)) total += lossAt(loss, weight, logprobs[i]?.[at] ?? 0, sampledLogprobs?.[at] ?? 0);
    }
  }
  return total;
}

/** Whether a position with this weight adds to the loss. */
export function addsToLoss(loss: Loss, weight: number): boolean {
  return weight !== 0 || loss.name === "dro";
}

function lossAt(loss: Loss, weight: number, p: number, q: number): number {
  const ratio = Math.exp(p - q);
  const clipped = "clipLow" in loss ? Math.min(Math.max(ratio, loss.clipLow), loss.clipHigh) : ratio;
  switch (loss.name) {
    case "cross_entropy":
      return -weight * p;
    case "importance_sampling":
    case "ppo":
      return -Math.min(weight * ratio, weight * clipped);
    case "cispo":
      return -weight * p * clipped;
    case "dro":
      return -weight * p + (loss.beta / 2) * (p - q) ** 2;
  }
}
