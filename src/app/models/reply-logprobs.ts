import type { Tokenizer } from "../../domain/chat/tokens.ts";
import type { TokenLogprob } from "../../ports/chat-model.ts";
import type { Rollout, ScoredToken, TokenScores } from "../../ports/sampler.ts";

/** The end of the reasoning, in think tags or in gpt-oss's channels. */
const REASONING_END = /^.*?(?:<\/think>|final<\|message\|>)/s;

interface PlacedToken {
  readonly entry: TokenLogprob;
  /** The token's range in the sampled text. It is empty if the token only starts a character. */
  readonly start: number;
  readonly end: number;
}

/** Collects the logprobs of sampled tokens, and picks those of the answer from among reasoning, tool calls and stops. */
export class ReplyLogprobs {
  /** The entries that `upTo` has returned so far. */
  readonly entries: TokenLogprob[] = [];
  private readonly tokens: PlacedToken[] = [];
  private readonly sampled = new DecodedText();
  private answerStart: number | undefined;
  private nextToken = 0;

  constructor(private readonly tokenizer: Tokenizer) {}

  add(token: number, { logprob, top = [] }: TokenScores): void {
    const { tokenizer, sampled } = this;
    const start = sampled.add(tokenizer.bytesOf(token));
    const entry = {
      ...namedToken(tokenizer, { token, logprob }),
      top: top.map((other) => namedToken(tokenizer, other)),
    };
    this.tokens.push({ entry, start, end: sampled.text.length });
  }

  /** Adds the tokens of a finished rollout that were not streamed. */
  addRest({ tokens, logprobs, topLogprobs }: Rollout): void {
    const streamed = this.tokens.length;
    for (const [i, token] of tokens.entries()) {
      const logprob = logprobs[i];
      if (i >= streamed && logprob !== undefined) this.add(token, { logprob, top: topLogprobs?.[i] });
    }
  }

  /** Takes the answer as far as it is known, and returns the entries of the tokens that it newly reaches. */
  upTo(answer: string): TokenLogprob[] {
    if (!answer) return [];
    this.answerStart ??= this.find(answer);
    const [from, to, known] = [this.answerStart, this.answerStart + answer.length, this.entries.length];
    for (let token = this.tokens[this.nextToken]; token && token.start < to; token = this.tokens[++this.nextToken]) {
      if (token.start >= from || token.end > from) this.entries.push(token.entry);
    }
    return this.entries.slice(known);
  }

  private find(answer: string): number {
    const { text } = this.sampled;
    const reasoningEnd = REASONING_END.exec(text)?.[0].length ?? 0;
    return [text.indexOf(answer, reasoningEnd), text.indexOf(answer)].find((place) => place >= 0) ?? reasoningEnd;
  }
}

/** The text of tokens that arrive one at a time, and may each hold part of a character. */
export class DecodedText {
  text = "";
  private readonly decoder = new TextDecoder("utf-8", { ignoreBOM: true });

  /** Adds a token's bytes, and returns where the token starts in the text. */
  add(bytes: Uint8Array): number {
    // Unless this token continues a character, one that was left unfinished belongs to the tokens before it.
    if (((bytes[0] ?? 0) & 0xc0) !== 0x80) this.text += this.decoder.decode();
    const start = this.text.length;
    this.text += this.decoder.decode(bytes, { stream: true });
    return start;
  }
}

export function namedToken(tokenizer: Tokenizer, { token: id, logprob }: ScoredToken): TokenLogprob["top"][number] {
  const bytes = Buffer.from(tokenizer.bytesOf(id));
  const token = bytes.toString();
  return token.includes("\uFFFD") ? { token, logprob, bytes: [...bytes] } : { token, logprob };
}
