import type { Message, Tool, ToolCall } from "../domain/chat/message.ts";

/** What is left out is not sent, so the provider's own default holds. Some models refuse any temperature. */
export interface ChatGeneration {
  readonly max_tokens?: number;
  readonly temperature?: number;
  readonly top_p?: number;
  readonly top_k?: number;
  readonly stop?: readonly string[];
}

export interface ChatRequest {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[];
  readonly generation?: ChatGeneration;
  readonly seed?: number;
  /** A JSON Schema for the reply's text. An adapter passes it on where it can, and does not validate the reply. */
  readonly schema?: Readonly<Record<string, unknown>>;
  /** The row and repeat that the call serves. Without one, the call is never cached. */
  readonly cacheScope?: string;
}

export interface ChatDelta {
  readonly type: "text" | "reasoning";
  readonly text: string;
}

export interface ChatOptions {
  readonly signal?: AbortSignal;
  /** Asks for a stream. The deltas of each type, joined, are the reply's text and reasoning. */
  readonly onDelta?: (delta: ChatDelta) => void;
  /** From the call pipeline: an attempt failed, and another will follow. */
  readonly onRetry?: (error: Error) => void;
  /** From the call pipeline, every few seconds for as long as a provider sends nothing. */
  readonly onSilence?: (message: string) => void;
}

export type FinishReason = "stop" | "length" | "tool_calls" | "refusal";

/** Input includes cached tokens, and output includes reasoning. */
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
  /** Null when the provider did not say. */
  readonly usage: TokenUsage | null;
  /** In US dollars. Null when unknown, which is not the same as free. */
  readonly cost: number | null;
  readonly latencyMs: number;
  /** From the call pipeline: the wait for a stream's first delta. */
  readonly firstTokenMs?: number;
  /** From the call pipeline: the text parsed, once it fits the request's schema. */
  readonly json?: unknown;
  /** From the call pipeline: the cost is then zero, and the usage and times are those of the first call. */
  readonly cached?: true;
}

export interface ChatModel {
  /**
   * Rejects with `invalid_data` or `invalid_request` when this one request is at fault, such as by being too long,
   * with a `ProviderError` when a provider fails, and with the signal's reason once aborted.
   */
  chat(request: ChatRequest, options?: ChatOptions): Promise<ChatReply>;
  close(): Promise<void>;
}
