import type { ModelFile, WeightType } from "../domain/models/export.ts";
import type { ExportedChat } from "../domain/serving/export/exported-chat.ts";

/** As `Backend.adapterFiles` gives them. */
export type AdapterFiles = Readonly<Record<string, Uint8Array>>;

export interface AdaptedModel {
  readonly name: string;
  readonly revision?: string;
  /** As in its config.json. */
  readonly modelType?: string;
}

/**
 * Lays a checkpoint out as a folder that other tools load. Whatever does not fit throws `unsupported_model`
 * at once, before any file's bytes are read.
 */
export interface ModelWriter {
  /** A PEFT adapter whose config names `base`. */
  adapter(files: AdapterFiles, base: AdaptedModel, dtype: WeightType): ModelFile[];
  /** The config and the weights of the model in `baseFolder`, with the adapter added in. */
  merged(files: AdapterFiles, baseFolder: string, dtype: WeightType): ModelFile[];
  /** For either: the tokenizer in `baseFolder`, with the checkpoint's chat template and stops. */
  chat(baseFolder: string, chat: ExportedChat): ModelFile[];
}
