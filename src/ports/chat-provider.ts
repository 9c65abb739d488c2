import type { ProviderReply } from "../domain/models/provider-reply.ts";
import type { ChatDelta, ChatReply, ChatRequest } from "./chat-model.ts";

export interface ProviderRequest extends ChatRequest {
  /** The provider's own name for the model: `small` in `mine:small`. */
  readonly model: string;
}

export interface ProviderCall {
  /** Aborts when the call is cancelled or has timed out. Its reply is then ignored. */
  readonly signal: AbortSignal;
  /** Set if the caller wants a stream. A provider may ignore it. If not, its deltas must add up to its reply. */
  readonly onDelta?: (delta: ChatDelta) => void;
}

/** A user's own source of chat models. The service adds retries, limits, timeouts, caching and costs. */
export interface ChatProvider {
  /**
   * Returns the reply, or only its text. An error with an HTTP `status` is treated as that status from any provider:
   * 429 and 5xx are retried, and 400 fails one sample. Any other error stops the run.
   */
  chat(request: ProviderRequest, call: ProviderCall): string | ProviderReply | Promise<string | ProviderReply>;
  close?(): void | Promise<void>;
}

export interface MiddlewareCall extends ProviderCall {
  /** The model's name as the run or the request wrote it. */
  readonly model: string;
  readonly provider: string;
}

/** Makes the call. It streams only if it is given `onDelta`, so no text reaches the caller behind a middleware's back. */
export type NextChat = (request: ChatRequest, stream?: Pick<ProviderCall, "onDelta">) => Promise<ChatReply>;

/** A user's own step around every chat call. It runs outside the built-in middleware, so it also sees cached replies. */
export interface ChatMiddleware {
  /** May change the request or the reply, or answer without calling `next`. Fields that it leaves out of the reply keep their values. */
  chat(request: ChatRequest, next: NextChat, call: MiddlewareCall): ReturnType<ChatProvider["chat"]>;
  close?(): void | Promise<void>;
}
