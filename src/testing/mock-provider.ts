import type { Message } from "../domain/chat/message.ts";
import type { ChatProvider, ProviderRequest } from "../ports/chat-provider.ts";

/** Gives the reply to a chat: its text, or an object such as `{ text, toolCalls, usage }`. It may throw. */
export type MockAnswer = (messages: readonly Message[], request: ProviderRequest) => ReturnType<ChatProvider["chat"]>;

export interface MockProvider extends ChatProvider {
  /** Every request so far, in order of arrival. */
  readonly requests: readonly ProviderRequest[];
}

/** A provider whose every model replies as `answer` says. */
export function mockProvider(answer: string | MockAnswer): MockProvider {
  const requests: ProviderRequest[] = [];
  return {
    requests,
    chat(request) {
      requests.push(request);
      return typeof answer === "string" ? answer : answer(request.messages, request);
    },
  };
}
