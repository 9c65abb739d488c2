import type { Tokens } from "../domain/chat/tokens.ts";
import type { ReplyConstraint, ToolCallConstraint } from "../domain/models/constraint.ts";
import type { ReplyOpening } from "../domain/models/renderers/reply-opening.ts";

export interface SampleRequest {
  readonly prompt: Tokens;
  readonly count: number;
  readonly maxTokens: number;
  /** A temperature of 0 means greedy decoding. */
  readonly temperature: number;
  readonly topP?: number;
  readonly topK?: number;
  /**
   * Before temperature is applied, a token's logit is lowered by `frequencyPenalty` for each time that the rollout has
   * it, and by `presencePenalty` once. A back end that cannot do that rejects with `invalid_request`.
   */
  readonly frequencyPenalty?: number;
  readonly presencePenalty?: number;
  /** Stop token ids or stop strings. The token that completes a stop is included in the rollout. */
  readonly stop: Tokens | readonly string[];
  /** The same request and seed give the same rollouts, whatever else is being sampled. */
  readonly seed?: number;
  /**
   * What the rollout must say before its stop. Both then fit in `maxTokens`, or the call rejects with
   * `invalid_request`. A back end that cannot constrain its sampling ignores this.
   */
  readonly constraint?: ReplyConstraint | ToolCallConstraint;
  /** What a constrained rollout has before its answer. By default, nothing. */
  readonly replyOpening?: ReplyOpening;
  /** Asks for this many of the likeliest tokens at each position. A back end that cannot list them ignores this. */
  readonly topLogprobs?: number;
}

export interface ScoredToken {
  readonly token: number;
  readonly logprob: number;
}

export interface Rollout {
  readonly tokens: Tokens;
  /**
   * The logprob of each sampled token, before penalties, temperature, top-p, top-k and any constraint are applied.
   * Unless `topLogprobs` is set, the last tokens are not put to the model if a constraint leaves it no choice, and
   * have 0.
   */
  readonly logprobs: readonly number[];
  /** For each token, the likeliest tokens in its place, likeliest first. */
  readonly topLogprobs?: readonly (readonly ScoredToken[])[];
  readonly stopReason: "stop" | "length";
  /** Set if a constrained answer was ended before the model chose to end it, so that it would fit in `maxTokens`. */
  readonly closedEarly?: true;
}

/** A token's logprob, and the likeliest tokens in its place. */
export interface TokenScores {
  readonly logprob: number;
  readonly top?: readonly ScoredToken[];
}

/** `scores` is given if the request set `topLogprobs`. */
export type OnToken = (token: number, rollout: number, scores?: TokenScores) => void;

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
  /** Like `logprobs`, with the `top` likeliest tokens in each token's place. Only for a back end that can list them. */
  topLogprobs?(tokens: Tokens, top: number, signal?: AbortSignal): Promise<readonly TokenScores[]>;
  close(): Promise<void>;
}
