import type { BaseModel } from "../domain/models/base-model.ts";

export interface DownloadOptions {
  readonly signal?: AbortSignal;
  readonly onDownload?: (progress: { file: string; bytes: number; totalBytes: number }) => void;
}

export interface ModelFolder {
  /** Holds the files in Hugging Face's layout, each of them whole. */
  readonly path: string;
  readonly revision?: string;
}

export interface ModelHub {
  /**
   * `description` is the config, the tokenizer and the chat template; `weights` is those and the safetensors.
   * `graph` is an embedding model in ONNX with its settings; `graph_description` checks for the graph but leaves it.
   * Rejects with `unknown_model`, `unsupported_model` (no safetensors, or no graph) or `hub_unreachable`.
   */
  fetch(
    model: BaseModel,
    part: "description" | "weights" | "graph_description" | "graph",
    fetching?: DownloadOptions,
  ): Promise<ModelFolder>;
}
