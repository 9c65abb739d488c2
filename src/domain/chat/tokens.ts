import { TunesmithError } from "../errors.ts";

export type Tokens = readonly number[];

/** A text that was not tokenized, because its length alone shows that it cannot fit the model's context. */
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

/** The work's result, or its `TextTooLong` as a value. */
export function catchTooLong<T>(work: () => T): T | TextTooLongError {
  try {
    return work();
  } catch (error) {
    if (error instanceof TextTooLongError) return error;
    throw error;
  }
}

/** What rendering needs of a tokenizer. Pure and synchronous once loaded, so the domain may hold one. */
export interface Tokenizer {
  /** Adds no BOS or EOS. Control tokens spelled in `text` become their ids. May throw `TextTooLong`. */
  encode(text: string): number[];
  /** Like `encode`, but control tokens spelled in `text` stay text: for anything that a user typed. */
  encodePlain(text: string): number[];
  /** Marks typed text so that it stays text inside a longer string: `encode(quote(x))` is `encodePlain(x)`. */
  quote(text: string): string;
  /** Keeps control tokens, and cleans nothing up. */
  decode(tokens: Tokens): string;
  /** As the vocabulary writes it. Undefined for an id that is not in it. */
  spellingOf(id: number): string | undefined;
  /** The tokens that give a chat its structure, such as `<|im_end|>` and `<think>`, by spelling. */
  readonly controlTokens: ReadonlyMap<string, number>;
}

/** How many leading tokens, or characters, two sequences share. */
export function sharedPrefixLength<T>(a: ArrayLike<T>, b: ArrayLike<T>): number {
  let length = 0;
  while (length < a.length && length < b.length && a[length] === b[length]) length++;
  return length;
}

/** Finds any of the spellings, preferring the longest as tokenizers do. Matches nothing if there are none. */
export function spellingPattern(spellings: Iterable<string>): RegExp {
  const escaped = [...spellings]
    .sort((a, b) => b.length - a.length)
    .map((spelling) => spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(escaped.join("|") || "(?!)", "g");
}
