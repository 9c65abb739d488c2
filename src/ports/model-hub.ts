import type { BaseModel } from "../domain/models/base-model.ts";

export interface DownloadOptions {
  readonly signal?: AbortSignal;
  readonly onDownload?: (progress: { file: string; bytes: number; totalBytes: number }) => void;
}

export interface ModelFolder {
  /** A folder in Hugging Face's layout. No file in it is partly downloaded. */
  readonly path: string;
  readonly revision?: string;
}

export interface ModelHub {
  /**
   * Makes part of a model available on disk. `description` is the config, tokenizer and chat template, and `weights`
   * adds the safetensors. `graph` is an ONNX embedding model with its settings, and `graph_description` checks that the
   * graph exists without downloading it. Rejects with `unknown_model`, `unsupported_model` (no safetensors, or no
   * graph) or `hub_unreachable`.
   */
  fetch(
    model: BaseModel,
    part: "description" | "weights" | "graph_description" | "graph",
    fetching?: DownloadOptions,
  ): Promise<ModelFolder>;
}
