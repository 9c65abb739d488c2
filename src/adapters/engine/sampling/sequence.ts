import { randomInt } from "node:crypto";
import type { Tokens } from "../../../domain/chat/tokens.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { Pcg64 } from "../../../domain/random.ts";
import type { OnToken, Rollout, SampleRequest } from "../../../ports/sampler.ts";
import type { DecodeOutput } from "./programs.ts";

export type Detokenize = (tokens: Tokens) => Promise<string>;

/** One rollout being generated. It has its own random generator, so the rest of the batch cannot affect it. */
export class SampledSequence {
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

  async extend(prediction: DecodeOutput): Promise<void> {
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

  private draw({ logprobs, probabilities }: Exclude<DecodeOutput, { token: number }>): {
    token: number;
    logprob: number;
  } {
    const token = drawToken(probabilities, this.request, this.random.random());
    return { token, logprob: logprobs[token]! };
  }

  private async endsInStop(): Promise<boolean> {
    for (const stop of this.request.stop) {
      if (stop === this.lastToken) return true;
      // Decode one token per byte of the stop string, plus one, as some decoders drop the first leading space.
      const tail = typeof stop === "string" && this.tokens.slice(-Buffer.byteLength(stop) - 1);
      if (tail && (await this.detokenize(tail)).includes(stop)) return true;
    }
    return false;
  }
}

interface TopKTopP {
  readonly topK?: number;
  readonly topP?: number;
}

/** Samples a token using `uniform`, from [0, 1). As in transformers, top-p is applied after top-k. */
export function drawToken(probabilities: Float32Array, { topK = 0, topP = 1 }: TopKTopP, uniform: number): number {
  if (topK <= 0 && topP >= 1) return pickByWeight(probabilities, uniform);
  const candidates = shortlist(probabilities, topK, topP);
  const weights = Float32Array.from(candidates, (token) => probabilities[token]!);
  const wanted = topP * (topK > 0 ? total(weights) : 1);
  let kept = 0;
  for (let mass = 0; kept < weights.length && (kept === 0 || mass < wanted); kept++) mass += weights[kept]!;
  return candidates[pickByWeight(weights.subarray(0, kept), uniform)]!;
}

/** Returns the top k tokens, or at least the top p, likeliest first, without a slow sort of the whole vocabulary. */
function shortlist(probabilities: Float32Array, topK: number, topP: number): number[] {
  for (let floor = 1e-3; ; floor = floor > 1e-12 ? floor / 30 : 0) {
    const tokens: number[] = [];
    let mass = 0;
    for (let token = 0; token < probabilities.length; token++) {
      if (probabilities[token]! <= floor) continue;
      tokens.push(token);
      mass += probabilities[token]!;
    }
    if (floor === 0 || (topK > 0 ? tokens.length >= topK : mass > topP)) {
      return tokens.sort((a, b) => probabilities[b]! - probabilities[a]!).slice(0, topK > 0 ? topK : undefined);
    }
  }
}

function pickByWeight(weights: Float32Array, uniform: number): number {
  let remaining = uniform * total(weights);
  for (let i = 0; i < weights.length; i++) {
    remaining -= weights[i]!;
    if (remaining < 0) return i;
  }
  // Only rounding error gets here, so fall back to the last token with any weight.
  return Math.max(
    0,
    weights.findLastIndex((weight) => weight > 0),
  );
}

function total(weights: Float32Array): number {
  let sum = 0;
  for (let i = 0; i < weights.length; i++) sum += weights[i]!;
  return sum;
}
