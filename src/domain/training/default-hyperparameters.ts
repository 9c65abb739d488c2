/** Defaults that follow the size of the data and the model. docs/performance.md has the measurements behind them. */

import { hostedModel } from "../models/hosted-models.ts";
import type { ModelProfile } from "../models/model-profile.ts";
import type { Hyperparameters } from "./training-spec.ts";

const MAX_EPOCHS = 6;
const [MIN_BATCH, MAX_BATCH] = [4, 32];

/** SFT's defaults. An adapter needs a few hundred steps, so a small dataset gets small batches and more epochs. */
export function supervisedDefaults(rows: number, source: string, model: PartialModelProfile): Hyperparameters {
  return {
    epochs: epochsFor(rows),
    batch_size: batchSizeFor(rows),
    learning_rate: supervisedLearningRate(source, model),
  };
}

/**
 * Returns the default hyperparameters for DPO. It gets one epoch and a lower learning rate than SFT, because nothing in
 * its loss keeps the chosen reply likely, and both replies would lose probability over many large steps.
 */
export function preferenceDefaults(pairs: number, source: string, model: PartialModelProfile): Hyperparameters {
  const share = clamp(7 / Math.sqrt(pairs), 0.1, 0.5);
  return { epochs: 1, batch_size: batchSizeFor(pairs), learning_rate: share * supervisedLearningRate(source, model) };
}

/** Returns the default learning rate for training every weight, which as in tinker-cookbook is a tenth of LoRA's. */
export function fullLearningRate(loraRate: number): number {
  return Number((loraRate / 10).toPrecision(3));
}

export function epochsFor(rows: number): number {
  return clamp(Math.round(125 / Math.sqrt(rows)), 1, MAX_EPOCHS);
}

/** Returns the power of two nearest to sqrt(rows) / 4, which is 4 for 250 rows and 8 for 1,000. */
export function batchSizeFor(rows: number): number {
  return clamp(2 ** Math.round(Math.log2(Math.sqrt(rows) / 4)), MIN_BATCH, MAX_BATCH);
}

function clamp(value: number, min: number, max: number): number {
  return Math.min(max, Math.max(min, value));
}

/** The LoRA learning rate at a hidden size of 2,000, which is ten times the rate for full fine-tuning. */
const BASE_RATE = 5e-4;

/**
 * For models that Tinker does not host, the exponents that earlier versions of tinker-cookbook fitted for each family.
 * A local folder can have any name, so the model type is checked too. Llama 3's BOS token distinguishes it from models
 * that only share its architecture, which were not fitted.
 */
const FAMILIES = [
  { name: /llama/i, type: /^llama$/, bos: "<|begin_of_text|>", exponent: 0.781 },
  { name: /qwen/i, type: /^qwen/, exponent: 0.0775 },
];

/** The best learning rate measured on SmolLM2-135M (hidden size 576). Double is no better, and half is worse. */
const SMALL_MODEL_RATE = 1e-3;

/** The facts about a model from which its default learning rate is chosen. */
type PartialModelProfile = Pick<ModelProfile, "hiddenSize"> & Partial<ModelProfile>;

/** Returns tinker-cookbook's recommended LoRA learning rate for a model, or the base rate if it has none. */
export function recommendedLearningRate(source: string, model: PartialModelProfile): number {
  return fittedRate(source, model) ?? BASE_RATE;
}

/**
 * Returns the default learning rate for SFT. It is tinker-cookbook's recommendation where there is one. Other models
 * get a higher rate the smaller their hidden size is, up to twice the base rate.
 */
function supervisedLearningRate(source: string, model: PartialModelProfile): number {
  const byWidth = BASE_RATE * (2000 / (model.hiddenSize ?? 2000)) ** 0.56;
  return fittedRate(source, model) ?? Number(Math.min(SMALL_MODEL_RATE, Math.max(BASE_RATE, byWidth)).toPrecision(2));
}

function fittedRate(
  source: string,
  { hiddenSize, modelType = "", namedTokens }: PartialModelProfile,
): number | undefined {
  const hosted = hostedModel(source);
  if (hosted) return hosted.learningRate;
  const modelName = source.split(/[\\/]/).at(-1) ?? source;
  const family = FAMILIES.find(
    ({ name, type, bos }) => name.test(modelName) || (type.test(modelType) && (!bos || bos === namedTokens?.bos_token)),
  );
  return family && hiddenSize ? BASE_RATE * (2000 / hiddenSize) ** family.exponent : undefined;
}
