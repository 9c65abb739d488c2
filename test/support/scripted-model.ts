import OpenAI from "openai";
import { TOKENS } from "../../src/app/tokens.ts";
import { serve } from "./service.ts";

const REPLY = { text: "", toolCalls: [], finishReason: "stop", usage: null, cost: null, latencyMs: 1 };

export const openAiAt = ({ url }, apiKey = "any") => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });

/** The service, with `answer` standing in for every model of the provider `far`. It gives a reply's text or fields. */
export async function serveScripted(answer, { overrides = [], ...options } = {}) {
  const requests = [];
  async function chat(request, controls) {
    requests.push(request);
    const said = await answer(request, controls);
    return { ...REPLY, ...(typeof said === "string" ? { text: said } : said) };
  }
  const api = await serve({
    ...options,
    overrides: ["providers.far.type=codex_cli", ...overrides],
    rebind: (container) =>
      container.rebind(TOKENS.openProviderChat).toConstantValue(() => ({ chat, close: async () => {} })),
  });
  return { api, requests, openai: openAiAt(api) };
}
