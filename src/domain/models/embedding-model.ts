import { z } from "zod";

export const DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2";
/** An embedding model that needs no download. It compares the spelling of texts, not their meaning. */
export const BUILTIN_EMBEDDER = "builtin/hash";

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
});
export type PinnedEmbedder = z.infer<typeof pinnedEmbedderSchema>;

/** Whether an embedding model may be used without an entry in the config. */
export function isStockEmbedder(source: string): boolean {
  return source === DEFAULT_EMBEDDER || source === BUILTIN_EMBEDDER;
}

/** Scales a vector to a norm of 1. A vector of zeros is returned unchanged. */
export function unitVector(values: ArrayLike<number>): Float32Array {
  const vector = Float32Array.from(values);
  const norm = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0)) || 1;
  return vector.map((value) => value / norm);
}
