import type { BaseModel } from "../domain/models/base-model.ts";

export interface DownloadOptions {
  readonly signal?: AbortSignal;
  readonly onDownload?: (progress: { file: string; bytes: number; totalBytes: number }) => void;
}

export interface ModelFolder {
  /** A folder in Hugging Face's layout. No file in it is partly downloaded. */
  readonly path: string;
  readonly revision?: string;
  /** Set by `description` if the folder holds a PEFT adapter. `config` is the text of its adapter_config.json. */
  readonly adapter?: { readonly config: string; readonly besideModel: boolean };
}

export interface ModelHub {
  /**
   * Makes part of a model available on disk. `description` is the config, tokenizer and chat template, and `weights`
   * adds the safetensors. `graph` is an embedding model's settings and ONNX graph, and `encoder` is its settings and
   * safetensors. `graph_description` and `encoder_description` check that these exist, and download only the settings.
   * `adapter` is a PEFT adapter's description and weights. It gives a local folder a revision too, which is a hash of
   * its files, and rejects with `conflict` if another revision was asked for.
   * Rejects with `unknown_model`, `unsupported_model` (no safetensors, no graph, or an encoder that is not one of
   * `ENCODER_TYPES`) or `hub_unreachable`.
   */
  fetch(
    model: BaseModel,
    part: "description" | "weights" | "adapter" | "graph_description" | "graph" | "encoder_description" | "encoder",
    fetching?: DownloadOptions,
  ): Promise<ModelFolder>;
}
