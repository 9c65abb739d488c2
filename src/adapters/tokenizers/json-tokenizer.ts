import { Tokenizer as LibraryTokenizer } from "@huggingface/tokenizers";
import { spellingPattern, TextTooLongError, type Tokenizer, type Tokens } from "../../domain/chat/tokens.ts";
import { byteLevelEncoder } from "./byte-level.ts";
import { memoized } from "./memo.ts";
import type { Pipeline, TokenizerJson } from "./tokenizer-json.ts";

/** Two Unicode noncharacters. Put inside a control token's spelling, they keep it from being recognised. */
const BREAK = "\uFDD0\uFDEF";
const unquote = (text: string): string => text.replaceAll(BREAK, "");

/** Markers such as `<think>` and `<｜User｜>` shape a chat although their tokenizers do not flag them as special. */
const UNFLAGGED_CONTROL = /^<.*([|｜]|think|tool).*>$/;

/** Headers and system prompts recur in every row. */
const MEMO = { entries: 4096, longestText: 8192 };

/** Tokenizing more characters than this takes seconds, so such a text is first checked against the context. */
const LONG_TEXT = 500_000;

/** A tokenizer.json. Not on the native `tokenizers` binding, which can only encode asynchronously. */
export class JsonTokenizer implements Tokenizer {
  readonly controlTokens: ReadonlyMap<string, number>;
  private readonly pipeline: Pipeline;
  private readonly controlToken: RegExp;
  private readonly idsOf: (text: string) => Tokens;

  private longestTokens: Uint16Array | undefined;

  /** Without the model's context length, it is taken to be as long as any model's. */
  constructor(
    json: TokenizerJson,
    private readonly contextLength = 1_000_000,
  ) {
    const controls = json.added_tokens.filter(({ special, content }) => special || UNFLAGGED_CONTROL.test(content));
    this.controlTokens = new Map(controls.map(({ content, id }) => [content, id]));
    this.controlToken = new RegExp(`(?=${spellingPattern(this.controlTokens.keys()).source}).`, "gs");
    this.pipeline = new LibraryTokenizer(
      { normalizer: null, pre_tokenizer: null, decoder: null, ...json, post_processor: null },
      {},
    );
    this.idsOf = memoized(byteLevelEncoder(json, this.pipeline, unquote) ?? generalEncoder(this.pipeline), MEMO);
  }

  encode(text: string): number[] {
    const fewest = text.length > LONG_TEXT ? this.fewestTokens(text) : 0;
    if (fewest > this.contextLength) throw new TextTooLongError(fewest, this.contextLength);
    return this.idsOf(text).slice();
  }

  encodePlain(text: string): number[] {
    return this.encode(this.quote(text));
  }

  quote(text: string): string {
    return text.replace(this.controlToken, `$&${BREAK}`);
  }

  decode(tokens: Tokens): string {
    // Output layers are often padded past the vocabulary, and a model can sample those ids.
    const known = tokens.filter((id) => this.pipeline.id_to_token(id) !== undefined);
    return known.length === 0 ? "" : this.pipeline.decode(known, { clean_up_tokenization_spaces: false });
  }

  idOf(spelling: string): number | undefined {
    return this.pipeline.token_to_id(spelling);
  }

  spellingOf(id: number): string | undefined {
    return this.pipeline.id_to_token(id);
  }

  /** A lower bound: a character takes at least its share of the longest token that holds it. */
  private fewestTokens(text: string): number {
    this.longestTokens ??= longestTokenByCharacter(this.pipeline.get_vocab(true).keys());
    let tokens = 0;
    for (let at = 0; at < text.length; at++) tokens += 1 / (this.longestTokens[text.charCodeAt(at)] ?? 1);
    return Math.floor(tokens);
  }
}

/** By UTF-16 code. Vocabularies spell only visible ASCII as it is, so any other character gets the longest of all. */
function longestTokenByCharacter(spellings: Iterable<string>): Uint16Array {
  const longest = new Uint16Array(2 ** 16);
  let longestOfAll = 1;
  for (const spelling of spellings) {
    longestOfAll = Math.max(longestOfAll, spelling.length);
    for (const character of spelling.match(/[!-~]/g) ?? []) {
      const code = character.charCodeAt(0);
      longest[code] = Math.max(longest[code] ?? 0, spelling.length);
    }
  }
  return longest.map((length) => length || longestOfAll);
}

function generalEncoder(pipeline: Pipeline): (text: string) => number[] {
  // Pre-tokenizing is the first stage after control tokens are matched, so the breaks can go there.
  const split = pipeline.pre_tokenizer ?? ((text: string) => [text]);
  pipeline.pre_tokenizer = (text, options) => split(unquote(text), options);
  // A vocabulary with no unknown token drops what it cannot spell, as the Rust library does.
  return (text) => pipeline.encode(text, { add_special_tokens: false }).ids.filter((id) => id !== undefined);
}
