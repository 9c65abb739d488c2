/** Defaults that follow the size of the data and the model. docs/performance.md has the measurements behind them. */

import type { ModelProfile } from "../models/model-profile.ts";
import type { Hyperparameters } from "./training-spec.ts";

const MAX_EPOCHS = 6;
const [MIN_BATCH, MAX_BATCH] = [4, 32];

/** An adapter needs a few hundred steps however few the rows, so small data gets small batches and several epochs. */
export function supervisedDefaults(rows: number, source: string, model: PartialModelProfile): Hyperparameters {
  return {
    epochs: clamp(Math.round(125 / Math.sqrt(rows)), 1, MAX_EPOCHS),
    batch_size: batchSizeFor(rows),
    learning_rate: supervisedLearningRate(source, model),
  };
}

/** Nothing in DPO's loss keeps the chosen reply likely, and over many steps at a supervised rate both replies sink. */
export function preferenceDefaults(pairs: number, source: string, model: PartialModelProfile): Hyperparameters {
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

/** The cookbook's rate for LoRA at a hidden size of 2,000: ten times its rate for full fine-tuning. */
const BASE_RATE = 5e-4;

/**
 * Its fitted exponents. It goes by name, but a folder can have any, so the files count too. Llama 3 is told by its
 * BOS from the models that only share its architecture, which were not fitted.
 */
const FAMILIES = [
  { name: /llama/i, type: /^llama$/, bos: "<|begin_of_text|>", exponent: 0.781 },
  { name: /qwen/i, type: /^qwen/, exponent: 0.0775 },
];

/** Measured on SmolLM2-135M, whose hidden size is 576. Twice this is no better, and half is worse. */
const SMALL_MODEL_RATE = 1e-3;

/** What a rate is chosen from. */
type PartialModelProfile = Pick<ModelProfile, "hiddenSize"> & Partial<ModelProfile>;

/** tinker-cookbook's recommended LoRA rate for a Hub id or folder, or the base rate where it has none. */
export function recommendedLearningRate(source: string, model: PartialModelProfile): number {
  return fittedRate(source, model) ?? BASE_RATE;
}

/** The same, but a model that the cookbook did not fit gets a higher rate the narrower it is, up to twice the base. */
function supervisedLearningRate(source: string, model: PartialModelProfile): number {
  const byWidth = BASE_RATE * (2000 / (model.hiddenSize ?? 2000)) ** 0.56;
  return fittedRate(source, model) ?? Number(Math.min(SMALL_MODEL_RATE, Math.max(BASE_RATE, byWidth)).toPrecision(2));
}

function fittedRate(
  source: string,
  { hiddenSize, modelType = "", namedTokens }: PartialModelProfile,
): number | undefined {
  const modelName = source.split(/[\\/]/).at(-1) ?? source;
  const family = FAMILIES.find(
    ({ name, type, bos }) => name.test(modelName) || (type.test(modelType) && (!bos || bos === namedTokens?.bos_token)),
  );
  return family && hiddenSize ? BASE_RATE * (2000 / hiddenSize) ** family.exponent : undefined;
}
