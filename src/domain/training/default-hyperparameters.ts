/** Defaults that follow the size of the data and the model. docs/performance.md has the measurements behind them. */

import { type RatedModel, supervisedLearningRate } from "./learning-rate.ts";
import type { Hyperparameters } from "./training-spec.ts";

const MAX_EPOCHS = 6;
const [MIN_BATCH, MAX_BATCH] = [4, 32];

/** An adapter needs a few hundred steps however few the rows, so small data gets small batches and several epochs. */
export function supervisedDefaults(rows: number, source: string, model: RatedModel): Hyperparameters {
  return {
    epochs: clamp(Math.round(125 / Math.sqrt(rows)), 1, MAX_EPOCHS),
    batch_size: batchSizeFor(rows),
    learning_rate: supervisedLearningRate(source, model),
  };
}

/** Nothing in DPO's loss keeps the chosen reply likely, and over many steps at a supervised rate both replies sink. */
export function preferenceDefaults(pairs: number, source: string, model: RatedModel): Hyperparameters {
  const share = clamp(7 / Math.sqrt(pairs), 0.1, 0.5);
  return { epochs: 1, batch_size: batchSizeFor(pairs), learning_rate: share * supervisedLearningRate(source, model) };
}

/** The power of two nearest to a quarter of the square root: 4 for 250 rows, and 8 for 1,000. */
function batchSizeFor(rows: number): number {
  return clamp(2 ** Math.round(Math.log2(Math.sqrt(rows) / 4)), MIN_BATCH, MAX_BATCH);
}

function clamp(value: number, min: number, max: number): number {
  return Math.min(max, Math.max(min, value));
}
