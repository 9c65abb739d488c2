import type { Tokens } from "../domain/chat/tokens.ts";
import type { ReplyConstraint } from "../domain/models/constraint.ts";

export interface SampleRequest {
  readonly prompt: Tokens;
  readonly count: number;
  readonly maxTokens: number;
  /** A temperature of 0 means greedy decoding. */
  readonly temperature: number;
  readonly topP?: number;
  readonly topK?: number;
  /** Stop token ids or stop strings. The token that completes a stop is included in the rollout. */
  readonly stop: Tokens | readonly string[];
  /** The same request and seed give the same rollouts, whatever else is being sampled. */
  readonly seed?: number;
  /** What the rollout must say before its stop. A back end that cannot constrain its sampling ignores this. */
  readonly constraint?: ReplyConstraint;
}

export interface Rollout {
  readonly tokens: Tokens;
  /** The logprob of each sampled token, before temperature, top-p and top-k are applied. */
  readonly logprobs: readonly number[];
  readonly stopReason: "stop" | "length";
}

export type OnToken = (token: number, rollout: number) => void;

/** Generates and scores tokens with fixed weights. Concurrent calls are batched, so callers need not limit them. */
export interface Sampler {
  /**
   * Returns exactly `count` rollouts. Rejects with the signal's reason once aborted. A back end that can stream calls
   * `onToken` for each new token; other back ends never call it.
   */
  sample(request: SampleRequest, signal?: AbortSignal, onToken?: OnToken): Promise<Rollout[]>;
  /**
   * Returns the logprob of each token from index `from` on. `from` defaults to its minimum, 1, as nothing predicts the
   * first token. Concurrent calls may share forward passes and compute a common prefix once.
   */
  logprobs(tokens: Tokens, signal?: AbortSignal, from?: number): Promise<readonly number[]>;
  close(): Promise<void>;
}
