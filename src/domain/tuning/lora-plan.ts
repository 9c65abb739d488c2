import type { ScoreSummary } from "../runs/results.ts";
import { batchSizeFor, epochsFor } from "../training/default-hyperparameters.ts";

/** A fine-tune on fewer rows than this learns little beyond the format of the replies. */
const MIN_ROWS_SEEN = 48;
const MIN_EPOCH_LIMIT = 3;

export interface LoraPlan {
  /** The number of different rows to train on. */
  readonly limit: number;
  readonly epochs: number;
  readonly batch_size: number;
  readonly max_steps: number;
}

/**
 * Sizes a fine-tune that has time to see `affordable` rows, counting repeats. A new row teaches more than a repeat, so
 * rows are repeated only once all are used. Returns undefined if there is too little time.
 */
export function planLora(rows: number, affordable: number): LoraPlan | undefined {
  const seen = Math.floor(Math.min(affordable, rows * Math.max(MIN_EPOCH_LIMIT, epochsFor(rows))));
  if (seen < Math.min(MIN_ROWS_SEEN, rows)) return undefined;
  const limit = Math.min(rows, seen);
  const batch_size = batchSizeFor(limit);
  const stepsPerEpoch = Math.ceil(limit / batch_size);
  return { limit, epochs: Math.ceil(seen / limit), batch_size, max_steps: Math.ceil((stepsPerEpoch * seen) / limit) };
}

export function rowsSeen({ batch_size, max_steps }: Pick<LoraPlan, "batch_size" | "max_steps">): number {
  return batch_size * max_steps;
}

/** Errors fall as a power of the rows seen. The exponent is usually under a half, so this one is generous. */
const HOPEFUL_EXPONENT = 0.7;

/** The best score that a model could plausibly reach by seeing `growth` times as many rows as it has. */
export function hopefulScore({ mean, ci95 }: ScoreSummary, growth: number): number {
  return 1 - (1 - (ci95?.[1] ?? mean ?? 1)) / growth ** HOPEFUL_EXPONENT;
}
