import type { ChatDelta, ChatModel, ChatOptions, ChatReply, ChatRequest } from "../../../../ports/chat-model.ts";

export type Middleware = (model: ChatModel) => ChatModel;

type Interceptor = (model: ChatModel, request: ChatRequest, options: ChatOptions) => Promise<ChatReply>;

/** A middleware that changes only `chat`. */
export function aroundChat(intercept: Interceptor): Middleware {
  return (model) => ({
    chat: (request, options = {}) => intercept(model, request, options),
    close: () => model.close(),
  });
}

/** Hears of each delta before the caller does, without asking for a stream that the caller did not want. */
export function watchDeltas(options: ChatOptions, watch: () => void): ChatOptions {
  const { onDelta } = options;
  if (!onDelta) return options;
  const watched = (delta: ChatDelta): void => {
    watch();
    onDelta(delta);
  };
  return { ...options, onDelta: watched };
}

/** Gives a whole reply to a caller who asked for a stream. */
export function replayDeltas({ reasoning, text }: ChatReply, { onDelta }: ChatOptions): void {
  if (reasoning) onDelta?.({ type: "reasoning", text: reasoning });
  if (text) onDelta?.({ type: "text", text });
}
