import type { Tokenizer, Tokens } from "../../domain/chat/tokens.ts";
import type { TextPrompt } from "../../domain/serving/text-prompt.ts";
import type { TokenLogprob } from "../../ports/chat-model.ts";
import type { TokenScores } from "../../ports/sampler.ts";
import { DecodedText, namedToken } from "../models/reply-logprobs.ts";
import { stablePrefix } from "../models/reply-reader.ts";

export interface CompletionToken extends Omit<TokenLogprob, "logprob"> {
  /** Null for a prompt's first token, which nothing predicts. */
  readonly logprob: number | null;
  /** How many characters of the prompt and the completion come before the token. */
  readonly offset: number;
}

/** Some text, with its tokens if logprobs were asked for. */
export interface CompletionPiece {
  readonly text: string;
  readonly tokens: readonly CompletionToken[];
}

interface CompletionReaderOptions {
  readonly tokenizer: Tokenizer;
  /** Stop strings, which end the text and are left out of it. */
  readonly stop: readonly string[];
  /** The tokens that end the text. They are listed with the other tokens, but add no text. */
  readonly endTokens: Tokens;
  /** The number of characters in the prompt. */
  readonly offset: number;
}

/** Turns sampled tokens into text, and gives out only what no later token can change. */
export class CompletionReader {
  /** The number of tokens that were read. */
  count = 0;
  hasStopped = false;
  private readonly decoded = new DecodedText();
  private readonly listed: { readonly token: CompletionToken; readonly start: number }[] = [];
  /** Where the first stop string starts. */
  private end = Number.POSITIVE_INFINITY;
  private readonly given = { text: 0, tokens: 0 };
  private readonly counted: { units: number; characters: number };

  constructor(private readonly options: CompletionReaderOptions) {
    this.counted = { units: 0, characters: options.offset };
  }

  /** Reads a token, and lists it if it has `scores`. Tokens after a stop are ignored. */
  push(token: number, scores?: TokenScores): void {
    if (this.hasStopped) return;
    const { tokenizer, stop, endTokens } = this.options;
    const isEnd = endTokens.includes(token);
    const before = this.decoded.text.length;
    const start = this.decoded.add(isEnd ? new Uint8Array() : tokenizer.bytesOf(token));
    const { text } = this.decoded;
    this.count++;
    if (scores) {
      const top = (scores.top ?? []).map((other) => namedToken(tokenizer, other));
      const named = namedToken(tokenizer, { token, logprob: scores.logprob });
      this.listed.push({ token: { ...named, top, offset: this.offsetOf(start) }, start });
    }
    const places = stop.map((each) => text.indexOf(each, before - each.length + 1));
    this.end = Math.min(...places.filter((place) => place >= 0));
    this.hasStopped = isEnd || Number.isFinite(this.end);
  }

  /** Returns what has become certain since the last call. */
  take(): CompletionPiece {
    const { text } = this.given;
    return this.upTo(text + stablePrefix(this.decoded.text.slice(text, this.end), this.options.stop).length);
  }

  /** Returns all that `take` has not. */
  finish(): CompletionPiece {
    this.decoded.add(new Uint8Array());
    return this.upTo(this.end);
  }

  private upTo(end: number): CompletionPiece {
    const { given } = this;
    const text = this.decoded.text.slice(given.text, end);
    const tokens = this.listed.slice(given.tokens).flatMap(({ token, start }) => (start < end ? token : []));
    given.text += text.length;
    given.tokens += tokens.length;
    return { text, tokens };
  }

  private offsetOf(start: number): number {
    const { counted } = this;
    counted.characters += characterCount(this.decoded.text.slice(counted.units, start));
    counted.units = start;
    return counted.characters;
  }
}

/** A prompt's text and, if it was scored, its tokens. `scores` lacks the first token's if nothing came before it. */
export function readPrompt(
  tokenizer: Tokenizer,
  { prompt, tokens, scores }: { prompt: TextPrompt; tokens: Tokens; scores?: readonly TokenScores[] },
): CompletionPiece {
  if (typeof prompt === "string" && !scores) return { text: prompt, tokens: [] };
  const unscored = tokens.length - (scores?.length ?? 0);
  const reader = new CompletionReader({ tokenizer, stop: [], endTokens: [], offset: 0 });
  for (const [i, token] of tokens.entries()) reader.push(token, scores && (scores[i - unscored] ?? { logprob: 0 }));
  const read = reader.finish();
  const text = typeof prompt === "string" ? prompt : read.text;
  // SentencePiece puts a space before any text.
  const shift = read.text === ` ${text}` ? 1 : 0;
  const listed = read.tokens.map((token, i) => ({
    ...token,
    logprob: i < unscored ? null : token.logprob,
    offset: Math.max(0, token.offset - shift),
  }));
  return { text, tokens: listed };
}

/** Counts code points, which is how Python indexes a string. */
export function characterCount(text: string): number {
  return text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
}
