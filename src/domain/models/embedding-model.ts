import { z } from "zod";
import { dot } from "../analysis/nd-array.ts";

export const DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2";
/** An embedding model that needs no download. It compares the spelling of texts, not their meaning. */
export const BUILTIN_EMBEDDER = "builtin/hash";

/** The embedding models that `tune` chooses from, by the language of the texts. Each list has the fastest first. */
export const TUNE_EMBEDDERS = {
  english: ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"],
  multilingual: ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"],
} as const;

/** The architectures that run from safetensors weights, by `model_type` in config.json. */
export const ENCODER_TYPES = ["bert", "mpnet", "roberta", "xlm-roberta"] as const;

/** The paths at which a local embedding model's folder may hold its ONNX graph. */
export const GRAPH_FILES = ["onnx/model.onnx", "model.onnx"];

/**
 * The model that an embedding model's name resolved to when it was first used. Two vectors are comparable only if they
 * come from the same pinned model.
 */
export const pinnedEmbedderSchema = z.strictObject({
  name: z.string().describe("As the user knows it"),
  provider: z.string(),
  model: z.string().describe("The provider's name for it, a Hub id or a folder"),
  revision: z.string().optional(),
  format: z.literal("safetensors").optional().describe("Absent for a local model that runs from its ONNX graph"),
  precision: z.literal("int8").optional().describe("Absent for float32. Only a model in safetensors has it"),
});
export type PinnedEmbedder = z.infer<typeof pinnedEmbedderSchema>;

/** Whether an embedding model is one that tunesmith itself names, and so trusts without an entry in the config. */
export function isStockEmbedder(source: string): boolean {
  return source === DEFAULT_EMBEDDER || source === BUILTIN_EMBEDDER;
}

/** Scales a vector to a norm of 1. A vector of zeros is returned unchanged. */
export function unitVector(values: ArrayLike<number>): Float32Array {
  const vector = new Float32Array(values);
  const norm = Math.sqrt(dot(vector, vector)) || 1;
  for (let index = 0; index < vector.length; index++) vector[index] = (vector[index] as number) / norm;
  return vector;
}
