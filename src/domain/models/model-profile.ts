import type { Tokenizer, Tokens } from "../chat/tokens.ts";
import type { TokenizerChanges } from "./tokenizer-changes.ts";

/** A model's tokenizer and metadata, read without its weights. They are enough to render chats and choose defaults. */
export interface ModelProfile {
  readonly tokenizer: Tokenizer;
  /** The special tokens' text, under the names that chat templates use, such as `bos_token` and `eos_token`. */
  readonly namedTokens: Readonly<Record<string, string>>;
  readonly bosId: number | undefined;
  /** Whether the tokenizer's own settings put BOS before a text. */
  readonly addsBos?: boolean;
  /** Every token that ends generation. */
  readonly eosIds: Tokens;
  /** The `all_special_ids` of transformers. The bits-per-byte metric leaves these tokens out. */
  readonly specialIds: ReadonlySet<number>;
  /** The Jinja chat template. Base models have none, and a few models have a second one for chats with tools. */
  readonly chatTemplate: { readonly default: string; readonly toolUse?: string } | undefined;
  /** The `model_type` in config.json. Undefined if the folder holds only tokenizer files. */
  readonly modelType: string | undefined;
  readonly hiddenSize: number | undefined;
  /** Set if `tokenizer` is not quite the one in the model's folder, because a PEFT adapter was saved with another. */
  readonly tokenizerChanges?: TokenizerChanges;
}

/** The parts of a base model's profile that the files beside a PEFT adapter replace. */
export type ChatSettings = Partial<
  Pick<ModelProfile, "chatTemplate" | "namedTokens" | "bosId" | "eosIds" | "tokenizerChanges">
>;
