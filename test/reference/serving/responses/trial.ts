// Serves a real model and a scripted one, and prints what one client saw. responses.test.ts starts this in a network namespace.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";
import { TOKENS } from "../../../../src/app/tokens.ts";
import { collect } from "../../../../src/domain/page.ts";
import { startService } from "../../../../src/service.ts";
import { pythonEnv } from "../../support/python.ts";

const { client, python, folder, ...asked } = JSON.parse(process.argv[2]);

/** Calls `add`, and then answers with its result. It checks that its earlier turn comes back whole. */
async function adder({ messages }, { onDelta }) {
  const [before, last] = [messages.at(-2), messages.at(-1)];
  const answered = last.role === "tool" && before.tool_calls[0].id === last.tool_call_id;
  const call = { type: "function", function: { name: "add", arguments: '{"x":19,"y":23}' } };
  const reply = answered
    ? { text: `It is ${last.content}, since ${before.content[0].thinking}`, toolCalls: [], finishReason: "stop" }
    : { text: "", reasoning: "I added them.", toolCalls: [call], finishReason: "tool_calls" };
  onDelta?.(answered ? { type: "text", text: reply.text } : { type: "reasoning", text: reply.reasoning });
  return { ...reply, usage: { inputTokens: 10, outputTokens: 5 }, cost: null, latencyMs: 1 };
}

/** As responses_client.py does. */
async function withNodeClient({ url, model, tool_model, system, max_tokens, questions }) {
  const { responses } = new OpenAI({ baseURL: url, apiKey: "any", maxRetries: 0 });
  const respond = (streaming, request) =>
    streaming ? responses.stream(request).finalResponse() : responses.parse(request);
  const settings = { model, instructions: system, max_output_tokens: max_tokens };
  const seen = { created: [], streamed: [], parsed: [], tools: [] };
  for (const [input] of questions) {
    seen.created.push((await responses.create({ ...settings, input })).output_text);
    const events = await collect(await responses.create({ ...settings, input, stream: true }));
    seen.streamed.push(events.map(({ type, delta }) => (type === "response.output_text.delta" ? delta : "")).join(""));
  }
  for (const streaming of [false, true]) {
    const text = { format: zodTextFormat(z.object({ city: z.string() }), "city") };
    seen.parsed.push((await respond(streaming, { ...settings, input: questions[0][0], text })).output_parsed.city);

    const tools = [zodResponsesFunction({ name: "add", parameters: z.object({ x: z.int(), y: z.int() }) })];
    const request = { model: tool_model, tools, store: true };
    const first = await respond(streaming, { ...request, input: "What is 19 + 23?" });
    const { call_id, parsed_arguments: terms } = first.output.find(({ type }) => type === "function_call");
    const input = [{ type: "function_call_output", call_id, output: String(terms.x + terms.y) }];
    const second = await respond(streaming, { ...request, input, previous_response_id: first.id });
    const items = await collect(responses.inputItems.list(second.id, { order: "asc" }));
    seen.tools.push([second.output_text, items.map(({ type }) => type)]);
  }
  return seen;
}

const configFile = join(folder, "tunesmith.yaml");
// inspect-ai sends no temperature to a model that it does not know.
writeFileSync(configFile, JSON.stringify({ models: { smol: { model: asked.model, temperature: 0 } } }));
const service = await startService({
  ...{ dataDir: join(folder, "data"), configFile, port: 0, resume: true },
  overrides: ["log.level=error", "engine.threads=1", "providers.far.type=codex_cli"],
  rebind: (container) =>
    container.rebind(TOKENS.openProviderChat).toConstantValue(() => ({ chat: adder, close: async () => {} })),
});
const paths = new Set();
service.http.on("request", ({ method, url }) => method === "POST" && paths.add(url));
try {
  const job = {
    ...asked,
    url: `${service.url}/v1`,
    model: "smol",
    tool_model: "far:adder",
    logs: join(folder, "logs"),
  };
  const env = { OPENAI_API_KEY: "any", XDG_DATA_HOME: folder, NO_PROXY: "*" };
  const seen = python
    ? await (await pythonEnv(...python)).run(join(import.meta.dirname, client), job, env)
    : await withNodeClient(job);
  console.log(JSON.stringify({ seen, paths: [...paths] }));
} finally {
  await service.close();
}
