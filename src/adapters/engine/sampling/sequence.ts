import { randomInt } from "node:crypto";
import type { Tokens } from "../../../domain/chat/tokens.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { Pcg64 } from "../../../domain/random.ts";
import type { OnToken, Rollout, SampleRequest, ScoredToken } from "../../../ports/sampler.ts";
import type { ConstrainedReply } from "../grammar/constrained-reply.ts";
import type { DecodeOutput } from "./programs.ts";

export type Detokenize = (tokens: Tokens) => Promise<string>;

const SHORT_REPLY_TOKENS = 32;

/** One rollout being generated. It has its own random generator, so the rest of the batch cannot affect it. */
export class SampledSequence {
  readonly result: Promise<Rollout>;
  private readonly tokens: number[] = [];
  private readonly logprobs: number[] = [];
  private readonly tops: (readonly ScoredToken[])[] = [];
  private readonly random: Pcg64;
  private resolve!: (rollout: Rollout) => void;
  private reject!: (reason: unknown) => void;
  private ended = false;

  constructor(
    readonly request: SampleRequest,
    private readonly index: number,
    private readonly detokenize: Detokenize,
    private readonly onToken?: OnToken,
    private readonly constrained?: ConstrainedReply,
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

  /** The tokens before `lastToken`, which the KV cache holds. */
  get past(): Tokens {
    return [...this.request.prompt, ...this.tokens].slice(0, -1);
  }

  get length(): number {
    return this.request.prompt.length + this.tokens.length;
  }

  /**
   * The length to leave room for. Most replies end long before `maxTokens`, so a reply is only expected to double,
   * which also bounds the work of restarting one that has been put back in the queue.
   */
  get expectedLength(): number {
    const { prompt, maxTokens } = this.request;
    return prompt.length + Math.min(maxTokens, 2 * this.tokens.length + SHORT_REPLY_TOKENS);
  }

  get needsDistribution(): boolean {
    const { temperature, topLogprobs = 0 } = this.request;
    return temperature > 0 || topLogprobs > 0 || this.constrained !== undefined || this.hasPenalty;
  }

  private get hasPenalty(): boolean {
    return Boolean(this.request.frequencyPenalty || this.request.presencePenalty);
  }

  async extend(prediction: DecodeOutput): Promise<void> {
    if (!Number.isFinite(prediction.likeliest.logprob)) {
      const message =
        "This model's output is not finite: its training diverged. Train it again at a lower learning_rate.";
      return this.fail(new TunesmithError("diverged", message));
    }
    const { constrained } = this;
    const { topLogprobs, maxTokens } = this.request;
    const top = topLogprobs ? likeliestTokens(prediction.distribution!.logprobs, topLogprobs) : [];
    this.add(this.choose(prediction), top);
    if (topLogprobs === undefined) {
      for (const token of constrained?.finishIfDecided() ?? []) this.add({ token, logprob: 0 }, []);
    }

    const stopped = constrained?.hasBegun ? constrained.isComplete : await this.endsInStop();
    if (!stopped && this.tokens.length < maxTokens) return;
    this.ended = true;
    this.resolve({
      tokens: this.tokens,
      logprobs: this.logprobs,
      stopReason: stopped ? "stop" : "length",
      ...(topLogprobs !== undefined && { topLogprobs: this.tops }),
      ...(constrained?.closedEarly && { closedEarly: true }),
    });
  }

  fail(reason: unknown): void {
    this.ended = true;
    this.reject(reason);
  }

  private add({ token, logprob }: ScoredToken, top: readonly ScoredToken[]): void {
    const isAsked = this.request.topLogprobs !== undefined;
    this.tokens.push(token);
    this.logprobs.push(logprob);
    if (isAsked) this.tops.push(top);
    this.onToken?.(token, this.index, isAsked ? { logprob, top } : undefined);
  }

  /**
   * A token that the constraint refuses is drawn again from among those that it allows. Top-k and top-p aside, this
   * gives each token the same chance as masking first would.
   */
  private choose(prediction: DecodeOutput): ScoredToken {
    const { request, random } = this;
    if (!prediction.distribution) return prediction.likeliest;
    const { logprobs } = prediction.distribution;
    const { best, scores, probabilities } = this.hasPenalty
      ? penalized(logprobs, this.tokens, request)
      : { best: prediction.likeliest.token, scores: logprobs, probabilities: prediction.distribution.probabilities };
    const preferred = request.temperature > 0 ? drawToken(probabilities, request, random.random()) : best;
    const token = this.constrained?.write(preferred, (allowed) => this.drawAmong(allowed, scores)) ?? preferred;
    return { token, logprob: logprobs[token]! };
  }

  /** Returns an index into `tokens`. It starts from logprobs, since the probabilities of all may have rounded to 0. */
  private drawAmong(tokens: readonly number[], logprobs: Float32Array): number {
    const { temperature } = this.request;
    let best = 0;
    for (let i = 1; i < tokens.length; i++) if (logprobs[tokens[i]!]! > logprobs[tokens[best]!]!) best = i;
    if (temperature === 0) return best;
    const scores = new Float32Array(tokens.length).map((_, i) => logprobs[tokens[i]!]!);
    return drawToken(softmax(scores, scores[best]!, temperature), this.request, this.random.random());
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

/** Lowers the scores of the tokens that were sampled, and gives the best token and the probabilities that result. */
export function penalized(
  logprobs: Float32Array,
  sampled: Tokens,
  settings: Pick<SampleRequest, "temperature" | "frequencyPenalty" | "presencePenalty">,
): { best: number; scores: Float32Array; probabilities: Float32Array } {
  const { temperature, frequencyPenalty = 0, presencePenalty = 0 } = settings;
  const scores = logprobs.slice();
  for (const token of sampled) scores[token]! -= frequencyPenalty;
  for (const token of new Set(sampled)) scores[token]! -= presencePenalty;
  let best = 0;
  for (let token = 1; token < scores.length; token++) if (scores[token]! > scores[best]!) best = token;
  return { best, scores, probabilities: temperature > 0 ? softmax(scores, scores[best]!, temperature) : scores };
}

function softmax(scores: Float32Array, highest: number, temperature: number): Float32Array {
  const weights = new Float32Array(scores.length);
  for (let i = 0; i < scores.length; i++) weights[i] = Math.exp((scores[i]! - highest) / temperature);
  const sum = total(weights);
  for (let i = 0; i < weights.length; i++) weights[i]! /= sum;
  return weights;
}

export function likeliestTokens(logprobs: Float32Array, count: number): ScoredToken[] {
  const top: ScoredToken[] = [];
  for (let token = 0, floor = -Infinity; token < logprobs.length; token++) {
    const logprob = logprobs[token]!;
    if (logprob <= floor) continue;
    top.splice(top.findLastIndex((other) => other.logprob >= logprob) + 1, 0, { token, logprob });
    if (top.length > count) top.pop();
    if (top.length === count) floor = top.at(-1)!.logprob;
  }
  return top;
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
