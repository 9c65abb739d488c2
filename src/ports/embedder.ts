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
  close(): Promise<void>;
}
