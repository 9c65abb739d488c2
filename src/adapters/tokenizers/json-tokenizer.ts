import { Tokenizer as LibraryTokenizer } from "@huggingface/tokenizers";
import { spellingPattern, TextTooLongError, type Tokenizer, type Tokens } from "../../domain/chat/tokens.ts";
import { byteLevelEncoder } from "./byte-level.ts";
import { memoized } from "./memo.ts";
import { BYTE_CHARACTERS } from "./tiktoken.ts";
import type { TokenizerJson, TokenizerPipeline } from "./tokenizer-json.ts";

/** Two Unicode noncharacters that are inserted into a control token's text, so that it encodes as plain text. */
const BREAK = "\uFDD0\uFDEF";
const unquote = (text: string): string => text.replaceAll(BREAK, "");

/** Matches markers such as `<think>` and `<｜User｜>`, which structure a chat but are not flagged as special. */
const UNFLAGGED_CONTROL = /^<.*([|｜]|think|tool).*>$/;

/** Encoded texts are cached, because chat headers and system prompts recur in every row. */
const MEMO = { entries: 4096, longestText: 8192 };

/** A text with more characters takes seconds to tokenize, so it is first checked against the context length. */
const LONG_TEXT = 500_000;

const BYTE_OF_CHARACTER = new Map(BYTE_CHARACTERS.map((character, byte) => [character, byte]));
/** How SentencePiece spells a byte that is not a character of its vocabulary. */
const FALLBACK_BYTE = /^<0x([0-9A-F]{2})>$/;

/** A tokenizer for tokenizer.json. It avoids the native `tokenizers` binding, which only encodes asynchronously. */
export class JsonTokenizer implements Tokenizer {
  readonly controlTokens: ReadonlyMap<string, number>;
  /** Whether the post-processor, which `encode` leaves out, would put a special token before a text. */
  readonly addsFirstToken: boolean;
  private readonly pipeline: TokenizerPipeline;
  private readonly controlToken: RegExp;
  /** Matches the first character of a control token. */
  private readonly controlStart: RegExp;
  private readonly idsOf: (text: string) => Tokens;
  private readonly addedIds: ReadonlySet<number>;
  private readonly isByteLevel: boolean;

  private longestTokens: Uint16Array | undefined;

  /** If the model's context length is unknown, the default is as long as that of any model. */
  constructor(
    json: TokenizerJson,
    private readonly contextLength = 1_000_000,
  ) {
    const controls = json.added_tokens.filter(({ special, content }) => special || UNFLAGGED_CONTROL.test(content));
    this.controlTokens = new Map(controls.map(({ content, id }) => [content, id]));
    this.controlToken = spellingPattern(this.controlTokens.keys());
    this.controlStart = new RegExp(`(?=${this.controlToken.source}).`, "gs");
    this.pipeline = new LibraryTokenizer(
      { normalizer: null, pre_tokenizer: null, decoder: null, ...json, post_processor: null },
      {},
    );
    this.idsOf = memoized(byteLevelEncoder(json, this.pipeline, unquote) ?? generalEncoder(this.pipeline), MEMO);
    this.addsFirstToken = JSON.stringify(json.post_processor ?? null).includes('"single":[{"SpecialToken"');
    this.addedIds = new Set(json.added_tokens.map(({ id }) => id));
    this.isByteLevel = JSON.stringify(json.decoder ?? null).includes('"ByteLevel"');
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
    // Few texts have a control token, and the plain pattern rules one out far sooner.
    return text.search(this.controlToken) < 0 ? text : text.replace(this.controlStart, `$&${BREAK}`);
  }

  decode(tokens: Tokens): string {
    // Output layers are often padded past the vocabulary, and a model can sample those ids.
    const known = tokens.filter((id) => this.pipeline.id_to_token(id) !== undefined);
    return known.length === 0 ? "" : this.pipeline.decode(known, { clean_up_tokenization_spaces: false });
  }

  bytesOf(id: number): Uint8Array {
    const spelling = this.spellingOf(id) ?? "";
    if (this.addedIds.has(id)) return Buffer.from(spelling);
    if (this.isByteLevel)
      return Buffer.from(spelling.split("").map((character) => BYTE_OF_CHARACTER.get(character) ?? 0));
    const hex = FALLBACK_BYTE.exec(spelling)?.[1];
    return hex ? Buffer.from(hex, "hex") : Buffer.from(spelling.replaceAll("▁", " "));
  }

  idOf(spelling: string): number | undefined {
    return this.pipeline.token_to_id(spelling);
  }

  spellingOf(id: number): string | undefined {
    return this.pipeline.id_to_token(id);
  }

  /** Returns a lower bound on a text's tokens: each character counts as 1 / the length of its longest token. */
  private fewestTokens(text: string): number {
    this.longestTokens ??= longestTokenByCharacter(this.pipeline.get_vocab(true).keys());
    let tokens = 0;
    for (let at = 0; at < text.length; at++) tokens += 1 / (this.longestTokens[text.charCodeAt(at)] ?? 1);
    return Math.floor(tokens);
  }
}

/** Maps each UTF-16 code to its longest token's length. All but printable ASCII get the overall maximum. */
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

function generalEncoder(pipeline: TokenizerPipeline): (text: string) => number[] {
  // Pre-tokenizing is the first stage after control tokens are matched, so the inserted breaks are removed there.
  const split = pipeline.pre_tokenizer ?? ((text: string) => [text]);
  pipeline.pre_tokenizer = (text, options) => split(unquote(text), options);
  // Without an unknown token, text outside the vocabulary is dropped, as in the Rust library.
  return (text) => pipeline.encode(text, { add_special_tokens: false }).ids.filter((id) => id !== undefined);
}
