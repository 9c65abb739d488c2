import { z } from "zod";

export const DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2";
/** Needs no download, and knows spelling but not meaning. */
export const BUILTIN_EMBEDDER = "builtin/hash";

/** Where a local model's folder may keep its graph. */
export const GRAPH_FILES = ["onnx/model.onnx", "model.onnx"];

/** What an embedding model's name meant when it was first used. Vectors compare only under the same pin. */
export const pinnedEmbedderSchema = z.strictObject({
  name: z.string().describe("As the user knows it"),
  provider: z.string(),
  model: z.string().describe("The provider's name for it, a Hub id or a folder"),
  revision: z.string().optional(),
});
export type PinnedEmbedder = z.infer<typeof pinnedEmbedderSchema>;

/** Those that need no entry in the config. */
export function isStockEmbedder(source: string): boolean {
  return source === DEFAULT_EMBEDDER || source === BUILTIN_EMBEDDER;
}

/** Scaled to a norm of 1. A vector of zeros has no direction, and stays as it is. */
export function unitVector(values: ArrayLike<number>): Float32Array {
  const vector = Float32Array.from(values);
  const norm = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0)) || 1;
  return vector.map((value) => value / norm);
}
