import type { Message, Tool, ToolCall } from "../domain/chat/message.ts";
import type { ToolChoice } from "../domain/chat/tool-choice.ts";
import type { ReplyConstraint } from "../domain/models/constraint.ts";

/**
 * Sampling settings. One that is left out is not sent, so the provider's default applies. That matters because some
 * models refuse any temperature.
 */
export interface ChatGeneration {
  readonly max_tokens?: number;
  readonly temperature?: number;
  readonly top_p?: number;
  readonly top_k?: number;
  readonly stop?: readonly string[];
  /** As in OpenAI's protocol. A model that cannot apply a penalty rejects with `invalid_request`. */
  readonly frequency_penalty?: number;
  readonly presence_penalty?: number;
}

export interface ChatRequest {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[];
  /**
   * An adapter passes it on, and a sampler's calls are constrained to it and to the tools' schemas. Without it, the
   * model writes what it likes in its own format, which is what an eval measures.
   */
  readonly toolChoice?: ToolChoice;
  /** False asks for at most one call. */
  readonly parallelToolCalls?: boolean;
  /** Whether JSON or a tool call that the token limit cut off is returned as it is. By default the call fails. */
  readonly allowsCutOff?: boolean;
  readonly generation?: ChatGeneration;
  readonly seed?: number;
  /**
   * A JSON Schema for the reply's text. An adapter passes it on where it can, and does not validate the reply. For a
   * sampler, unless `constraint` is set, it is put in the prompt and is the constraint.
   */
  readonly schema?: Readonly<Record<string, unknown>>;
  /**
   * What the reply's text must be. Unlike `schema`, it does not change the prompt, and the reply is not validated
   * against it. Providers and back ends that cannot constrain their sampling ignore it.
   */
  readonly constraint?: ReplyConstraint;
  /** Asks for the logprob of each token of the reply, with the `top` likeliest tokens in its place. */
  readonly logprobs?: { readonly top: number };
  /**
   * Identifies the row and repeat that the call is for, as part of the cache key. A call without a scope is never
   * cached.
   */
  readonly cacheScope?: string;
}

/** The logprob of an impossible token, as in OpenAI's protocol. Replies are stored and sent as JSON, which has no infinity. */
export const LOWEST_LOGPROB = -9999;

export interface TokenLogprob {
  readonly token: string;
  readonly logprob: number;
  /** The token's UTF-8 bytes. Needed only if it holds part of a character, which `token` cannot show. */
  readonly bytes?: readonly number[];
  /** The likeliest tokens at this position, likeliest first. */
  readonly top: readonly Omit<TokenLogprob, "top">[];
}

export interface ChatDelta {
  readonly type: "text" | "reasoning";
  readonly text: string;
  /** The next entries of the reply's `logprobs`. A model may leave any number of the last ones to the reply alone. */
  readonly logprobs?: readonly TokenLogprob[];
}

export interface ChatCallControls {
  readonly signal?: AbortSignal;
  /** Setting this asks for a stream. The deltas of each type add up to the reply's text and reasoning. */
  readonly onDelta?: (delta: ChatDelta) => void;
  /** Called by the call pipeline when an attempt has failed and will be retried. */
  readonly onRetry?: (error: Error) => void;
  /** Called by the call pipeline every few seconds while the provider sends nothing. */
  readonly onSilence?: (message: string) => void;
}

export type FinishReason = "stop" | "length" | "tool_calls" | "refusal";

/** The tokens of one call. Input includes cached tokens, and output includes reasoning tokens. */
export interface TokenUsage {
  readonly inputTokens: number;
  readonly outputTokens: number;
}

export interface ChatReply {
  /** The answer alone, without the reasoning. */
  readonly text: string;
  readonly reasoning: string | undefined;
  readonly toolCalls: readonly ToolCall[];
  readonly finishReason: FinishReason;
  /** The tokens of `text`. Absent unless the request asked for them and the model gives them. */
  readonly logprobs?: readonly TokenLogprob[];
  /** Null when the provider did not report its usage. */
  readonly usage: TokenUsage | null;
  /** The cost in US dollars. Null means unknown, not free. */
  readonly cost: number | null;
  readonly latencyMs: number;
  /** The time until a stream's first delta. The call pipeline sets it. */
  readonly firstTokenMs?: number;
  /** The text parsed as JSON. The call pipeline sets it when the text fits the request's schema. */
  readonly json?: unknown;
  /**
   * Set by the call pipeline on a cache hit. The cost is then zero, and the usage and times are those of the original
   * call.
   */
  readonly cached?: true;
}

export interface ChatModel {
  /**
   * Rejects with `invalid_data` or `invalid_request` when this one request is at fault, such as by being too long,
   * with a `ProviderError` when a provider fails, and with the signal's reason once aborted.
   */
  chat(request: ChatRequest, options?: ChatCallControls): Promise<ChatReply>;
  close(): Promise<void>;
}
