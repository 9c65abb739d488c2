import type { GgufWeightType, ModelFile } from "../domain/models/export.ts";
import type { EncodedMetadata } from "../domain/serving/export/gguf/header.ts";
import type { CheckpointWeights } from "./model-writer.ts";

export interface GgufBaseModel {
  /** The model's architecture in llama.cpp. */
  readonly architecture: string;
  readonly vocabularySize: number;
  readonly tokenizerJson: Uint8Array;
}

/** Writes a checkpoint for llama.cpp. A model that llama.cpp would not run as we do throws `unsupported_model`. */
export interface GgufWriter {
  /** Checks the model in `baseFolder`, which needs no weights yet. */
  describe(baseFolder: string): Promise<GgufBaseModel>;
  /** Returns the file, with the model's sizes and weights. `metadata` must have the tokenizer. */
  file(request: {
    readonly name: string;
    readonly weights: CheckpointWeights;
    readonly baseFolder: string;
    readonly dtype: GgufWeightType;
    readonly metadata: readonly EncodedMetadata[];
  }): ModelFile;
}
