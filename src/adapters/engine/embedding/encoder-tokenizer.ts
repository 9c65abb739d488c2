import { Tokenizer } from "@huggingface/tokenizers";
import { z } from "zod";
import { type EncoderConfig, readJson } from "./encoder-config.ts";

/** A generous bound on a token's length. No more of a text is read than this for each token that the model takes. */
export const MAX_CHARACTERS_A_TOKEN = 128;
const USUAL_CHARACTERS_A_TOKEN = 5;
/** Cutting a text can change the tokens of its last word, and WordPiece gives a word at most this many. */
const MAX_TOKENS_A_WORD = 100;
const ASTRAL_HAN = /[\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;

const tokenizerSchema = z.looseObject({
  model: z.looseObject({}),
  normalizer: z
    .looseObject({ lowercase: z.boolean().optional(), handle_chinese_chars: z.boolean().optional() })
    .nullable(),
});

export interface EncoderTokenizer {
  /** The most tokens that fit between the special tokens. */
  readonly room: number;
  /** The number of special tokens in front of a text. */
  readonly leading: number;
  /** Returns the first `room` tokens of a text, at a cost that does not grow with the rest of it. */
  encode(text: string): number[];
  addSpecialTokens(ids: readonly number[]): number[];
}

export function loadEncoderTokenizer(folder: string, { maxTokens, lowercase }: EncoderConfig): EncoderTokenizer {
  const json = readJson(folder, "tokenizer.json", tokenizerSchema);
  const tokenizer = new Tokenizer(json, {});
  const idsOf = (original: string, add_special_tokens = false): number[] => {
    let text = lowercase ? original.toLowerCase() : original;
    // Match the Rust tokenizers used in training, which have no final-sigma rule and split Han beyond U+FFFF.
    if (json.normalizer?.lowercase) text = text.replaceAll("Σ", "σ");
    if (json.normalizer?.handle_chinese_chars) text = text.replace(ASTRAL_HAN, " $& ");
    return tokenizer.encode(text, { add_special_tokens }).ids;
  };

  const [bare, framed] = [idsOf("a"), idsOf("a", true)];
  const start = framed.findIndex((id) => bare.includes(id));
  const [before, after] = [framed.slice(0, start), framed.slice(start + bare.length)];
  const room = maxTokens - before.length - after.length;
  const enough = room + MAX_TOKENS_A_WORD;

  return {
    room,
    leading: before.length,
    encode(whole) {
      const text = whole.slice(0, maxTokens * MAX_CHARACTERS_A_TOKEN);
      for (let length = enough * USUAL_CHARACTERS_A_TOKEN; ; length *= 2) {
        const ids = idsOf(text.slice(0, length));
        if (ids.length >= enough || length >= text.length) return ids.slice(0, room);
      }
    },
    addSpecialTokens: (ids) => [...before, ...ids, ...after],
  };
}
