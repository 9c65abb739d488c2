import { randomInt } from "node:crypto";
import type { Tokens } from "../../../domain/chat/tokens.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { Pcg64 } from "../../../domain/random.ts";
import type { OnToken, Rollout, SampleRequest } from "../../../ports/sampler.ts";
import { drawToken } from "./draw-token.ts";
import type { Prediction } from "./programs.ts";

export type Detokenize = (tokens: Tokens) => Promise<string>;

/** One rollout in the making. It has its own random stream, so its neighbours in a batch cannot affect it. */
export class Sequence {
  readonly result: Promise<Rollout>;
  private readonly tokens: number[] = [];
  private readonly logprobs: number[] = [];
  private readonly random: Pcg64;
  private resolve!: (rollout: Rollout) => void;
  private reject!: (reason: unknown) => void;
  private ended = false;

  constructor(
    readonly request: SampleRequest,
    private readonly index: number,
    private readonly detokenize: Detokenize,
    private readonly onToken?: OnToken,
  ) {
    this.random = new Pcg64([request.seed ?? randomInt(2 ** 47), index]);
    this.result = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
  }

  get done(): boolean {
    return this.ended;
  }

  /** The token that the model reads next. */
  get lastToken(): number {
    return this.tokens.at(-1) ?? this.request.prompt.at(-1)!;
  }

  get maxLength(): number {
    return this.request.prompt.length + this.request.maxTokens;
  }

  async extend(prediction: Prediction): Promise<void> {
    const { token, logprob } = "token" in prediction ? prediction : this.draw(prediction);
    if (!Number.isFinite(logprob)) {
      const message =
        "This model's output is not finite: its training diverged. Train it again at a lower learning_rate.";
      return this.fail(new TunesmithError("diverged", message));
    }
    this.tokens.push(token);
    this.logprobs.push(logprob);
    this.onToken?.(token, this.index);

    const stopped = await this.endsInStop();
    if (!stopped && this.tokens.length < this.request.maxTokens) return;
    this.ended = true;
    this.resolve({ tokens: this.tokens, logprobs: this.logprobs, stopReason: stopped ? "stop" : "length" });
  }

  fail(reason: unknown): void {
    this.ended = true;
    this.reject(reason);
  }

  private draw({ logprobs, probabilities }: Exclude<Prediction, { token: number }>): {
    token: number;
    logprob: number;
  } {
    const token = drawToken(probabilities, this.request, this.random.random());
    return { token, logprob: logprobs[token]! };
  }

  private async endsInStop(): Promise<boolean> {
    for (const stop of this.request.stop) {
      if (stop === this.lastToken) return true;
      // A token is at least one byte, and some decoders drop the first token's leading space.
      const tail = typeof stop === "string" && this.tokens.slice(-Buffer.byteLength(stop) - 1);
      if (tail && (await this.detokenize(tail)).includes(stop)) return true;
    }
    return false;
  }
}
