import type { Matrix } from "../domain/analysis/nd-array.ts";
import type { DownloadOptions } from "./model-hub.ts";

export interface EmbeddingResult {
  /** One vector for each text, in order. All have the same length and a norm of 1, so a dot product is a cosine. */
  readonly vectors: Float32Array[];
  /** The input tokens used, or null when the provider did not report them. */
  readonly tokens: number | null;
}

export interface Embedder {
  /** The most texts that one call takes. */
  readonly batchSize: number;
  /** Rejects with a `ProviderError` when a provider fails, and with the signal's reason once aborted. */
  embed(texts: readonly string[], fetching?: DownloadOptions): Promise<EmbeddingResult>;
  /**
   * Takes texts as lists of words, and returns a [words, width] matrix for each. A word's row is the mean of the last
   * layer's states over its tokens, read in context and not normalised. It is zero for a word without tokens. No text
   * is cut: a long one is read in overlapping windows. A provider's models do not have this method.
   */
  embedWords?(texts: readonly (readonly string[])[], fetching?: DownloadOptions): Promise<Matrix[]>;
  close(): Promise<void>;
}
