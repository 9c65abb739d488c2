import type { Tokenizer } from "../../domain/chat/tokens.ts";
import type { TokenLogprob } from "../../ports/chat-model.ts";
import type { Rollout, TokenScores } from "../../ports/sampler.ts";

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
  private readonly decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  private sampled = "";
  private answerStart: number | undefined;
  private nextToken = 0;

  constructor(private readonly tokenizer: Tokenizer) {}

  add(token: number, { logprob, top = [] }: TokenScores): void {
    const bytes = this.tokenizer.bytesOf(token);
    // Unless this token continues a character, one that was left unfinished belongs to the tokens before it.
    if (((bytes[0] ?? 0) & 0xc0) !== 0x80) this.sampled += this.decoder.decode();
    const start = this.sampled.length;
    this.sampled += this.decoder.decode(bytes, { stream: true });
    const entry = { ...this.named(token, logprob), top: top.map((other) => this.named(other.token, other.logprob)) };
    this.tokens.push({ entry, start, end: this.sampled.length });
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
    const reasoningEnd = REASONING_END.exec(this.sampled)?.[0].length ?? 0;
    const places = [this.sampled.indexOf(answer, reasoningEnd), this.sampled.indexOf(answer)];
    return places.find((place) => place >= 0) ?? reasoningEnd;
  }

  private named(id: number, logprob: number): TokenLogprob["top"][number] {
    const bytes = Buffer.from(this.tokenizer.bytesOf(id));
    const token = bytes.toString();
    return token.includes("\uFFFD") ? { token, logprob, bytes: [...bytes] } : { token, logprob };
  }
}
