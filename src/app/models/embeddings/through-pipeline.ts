import type { ChatModel } from "../../../ports/chat-model.ts";
import type { Embedded, Embedder } from "../../../ports/embedder.ts";
import type { Fetching } from "../../../ports/model-hub.ts";

/**
 * To the call pipeline, a batch is a chat whose messages are its texts and whose reply is empty. So a provider's
 * chats and embeddings share one set of limits, retries, usage and budgets.
 */
export async function embedThrough(
  pipe: (model: ChatModel) => ChatModel,
  embedder: Embedder,
  texts: readonly string[],
  fetching: Fetching,
): Promise<Embedded> {
  let embedded: Embedded = { vectors: [], tokens: null };
  const piped = pipe({
    async chat(_request, options) {
      embedded = await embedder.embed(texts, { ...fetching, signal: options?.signal });
      const usage = embedded.tokens === null ? null : { inputTokens: embedded.tokens, outputTokens: 0 };
      return { text: "", reasoning: undefined, toolCalls: [], finishReason: "stop", usage, cost: null, latencyMs: 0 };
    },
    close: async () => {},
  });
  const messages = texts.map((content) => ({ role: "user" as const, content }));
  await piped.chat({ messages, generation: { max_tokens: 0 } }, { signal: fetching.signal });
  return embedded;
}
