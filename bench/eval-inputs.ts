import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const EVAL_SPEC = { kind: "eval", columns: { input: "question", target: "answer" }, scorers: ["exact"] };
export const RIGHT_SHARE = 0.75;

/** A model that repeats the last word is wrong on every fourth. */
export function evalCases(count: number) {
  return Array.from({ length: count }, (_, n) => ({
    question: `A customer wrote in about an order that has not come. Reply with only its reference: order${n}`,
    answer: n % 4 === 0 ? "unknown" : `order${n}`,
  }));
}

export const toJsonl = (rows: readonly object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

/** An OpenAI-compatible server on loopback that answers with the prompt's last word, at once unless told to wait. */
export async function instantProvider({ delayMs = 0 } = {}) {
  const server = createServer(async (request, response) => {
    const { messages } = (await json(request)) as { messages: { content: string }[] };
    provider.calls++;
    if (delayMs > 0) await sleep(delayMs);
    const message = { role: "assistant", content: messages.at(-1)?.content.split(" ").at(-1) };
    const choices = [{ index: 0, message, finish_reason: "stop" }];
    const usage = { prompt_tokens: 20, completion_tokens: 2, total_tokens: 22 };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ id: "1", object: "chat.completion", created: 0, model: "echo", choices, usage }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const provider = {
    url,
    calls: 0,
    overrides: ["providers.instant.type=openai", `providers.instant.base_url=${url}`],
    close: () => server.close().closeAllConnections(),
  };
  return provider;
}
