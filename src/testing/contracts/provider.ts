import { expect, onTestFinished, test } from "vitest";
import { readProviderReply } from "../../domain/models/provider-reply.ts";
import type { ChatDelta } from "../../ports/chat-model.ts";
import type { ChatProvider, ProviderRequest } from "../../ports/chat-provider.ts";

/** Checks a chat provider of one's own. It makes four short calls to `model`. */
export function providerContract(open: () => ChatProvider | Promise<ChatProvider>, { model = "any" } = {}): void {
  const asking = (content: string): ProviderRequest => ({ model, messages: [{ role: "user", content }] });
  const signal = new AbortController().signal;

  async function opened(): Promise<ChatProvider> {
    const provider = await open();
    onTestFinished(() => provider.close?.());
    return provider;
  }

  test("answers calls that are made at once, and leaves their requests as they were", async () => {
    const provider = await opened();
    const texts = ["Hello", "Grüße 🦊 你好"];
    const requests = texts.map(asking);
    const replies = await Promise.all(requests.map((request) => provider.chat(request, { signal })));
    for (const reply of replies) expect(() => readProviderReply(reply)).not.toThrow();
    expect(requests).toEqual(texts.map(asking));
  });

  test("if it streams, the pieces add up to the reply", async () => {
    const deltas: ChatDelta[] = [];
    const reply = await (await opened()).chat(asking("Hello"), { signal, onDelta: (delta) => deltas.push(delta) });
    const { text, reasoning = "" } = readProviderReply(reply);
    const joined = (type: ChatDelta["type"]): string =>
      deltas.flatMap((each) => (each.type === type ? each.text : [])).join("");
    if (deltas.length > 0) expect([joined("text"), joined("reasoning")]).toEqual([text, reasoning]);
  });

  test("answers a chat with a system message and earlier turns", async () => {
    const messages = [
      { role: "system", content: "Be brief." },
      { role: "user", content: "Hello" },
      { role: "assistant", content: [{ type: "text", text: "Hi" }] },
      { role: "user", content: "Goodbye" },
    ] as const;
    const reply = await (await opened()).chat({ model, messages, generation: { max_tokens: 64 } }, { signal });
    expect(() => readProviderReply(reply)).not.toThrow();
  });
}
