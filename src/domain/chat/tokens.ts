import { TunesmithError } from "../errors.ts";

export type Tokens = readonly number[];

/** Thrown instead of tokenizing a text whose length alone shows that it cannot fit the model's context. */
export class TextTooLongError extends TunesmithError {
  constructor(
    readonly fewestTokens: number,
    contextLength: number,
  ) {
    super(
      "invalid_data",
      `The text has at least ${fewestTokens} tokens, and the model's context holds ${contextLength}. Shorten it.`,
    );
  }
}

/** Runs `work`, and returns any `TextTooLongError` instead of throwing it. */
export function catchTooLong<T>(work: () => T): T | TextTooLongError {
  try {
    return work();
  } catch (error) {
    if (error instanceof TextTooLongError) return error;
    throw error;
  }
}

/** A loaded tokenizer. Its methods are pure and synchronous, so domain code may call them. */
export interface Tokenizer {
  /** Encodes without adding BOS or EOS. Control tokens in `text` become their ids. May throw `TextTooLongError`. */
  encode(text: string): number[];
  /** Like `encode`, but treats control tokens in `text` as ordinary text. Use this for user input. */
  encodePlain(text: string): number[];
  /** Escapes the control tokens in user input, so that `encode(quote(x))` equals `encodePlain(x)`. */
  quote(text: string): string;
  /** Decodes tokens exactly, keeping control tokens and whitespace. */
  decode(tokens: Tokens): string;
  /** The UTF-8 bytes that a token adds to a text, which may be part of a character. Empty for an unknown id. */
  bytesOf(id: number): Uint8Array;
  /** The vocabulary's string for a token id, or undefined for an unknown id. */
  spellingOf(id: number): string | undefined;
  /** The ids of the tokens that structure a chat, such as `<|im_end|>` and `<think>`, keyed by their text. */
  readonly controlTokens: ReadonlyMap<string, number>;
}

/** How many leading tokens, or characters, two sequences share. */
export function sharedPrefixLength<T>(a: ArrayLike<T>, b: ArrayLike<T>): number {
  let length = 0;
  while (length < a.length && length < b.length && a[length] === b[length]) length++;
  return length;
}

/** A regex for any of the given token strings, longest first as in a tokenizer. An empty list matches nothing. */
export function spellingPattern(spellings: Iterable<string>): RegExp {
  const escaped = [...spellings]
    .filter(Boolean)
    .sort((a, b) => b.length - a.length)
    .map(escapeRegExp);
  return new RegExp(escaped.join("|") || "(?!)", "g");
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
