import type { ModelFile, WeightType } from "../domain/models/export.ts";
import type { ExportedChat } from "../domain/serving/export/exported-chat.ts";
import type { StoredWeights } from "./backend.ts";

/** The files of a PEFT adapter folder by name, as `Backend.adapterFiles` returns them. */
export type AdapterFiles = Readonly<Record<string, Uint8Array>>;

/** What a checkpoint holds: an adapter for its base model, or all the weights. */
export type CheckpointWeights = { readonly adapter: AdapterFiles } | { readonly full: StoredWeights };

export interface AdapterBaseModel {
  readonly name: string;
  readonly revision?: string;
  /** The `model_type` in the base model's config.json. */
  readonly modelType?: string;
}

/**
 * Turns a checkpoint into the files of a folder that other tools can load. A checkpoint that cannot be exported throws
 * `unsupported_model` immediately, before the caller reads any output file.
 */
export interface ModelWriter {
  /** Returns the files of a PEFT adapter whose config names `base` as its base model. */
  adapter(files: AdapterFiles, base: AdapterBaseModel, dtype: WeightType): ModelFile[];
  /** Returns the config and weights of the model in `baseFolder`, with the adapter merged in. */
  merged(files: AdapterFiles, baseFolder: string, dtype: WeightType): ModelFile[];
  /** Returns the config and weights of the model in `baseFolder`, with fully fine-tuned weights in place of its own. */
  full(weights: StoredWeights, baseFolder: string, dtype: WeightType): ModelFile[];
  /** Returns the tokenizer files in `baseFolder`, updated with the checkpoint's chat template and stop tokens. */
  chat(baseFolder: string, chat: ExportedChat): ModelFile[];
}
