import type { ChatSettings, ModelProfile } from "../domain/models/model-profile.ts";

export interface TokenizerLoader {
  /** Reads a folder in Hugging Face's layout. Rejects with `unsupported_model` if it holds no usable tokenizer. */
  load(folder: string, replaced?: ChatSettings): Promise<ModelProfile>;
  /**
   * Reads a PEFT adapter's tokenizer and generation files, and its base model's for those that it lacks. The profile has
   * a chat template only if the adapter has. Rejects with `unsupported_model` if the two vocabularies disagree.
   */
  loadAdapter(adapterFolder: string, baseFolder: string): Promise<ModelProfile>;
}
