import OpenAI from "openai";
import { expect, test } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { configFile } from "../../support/chat-providers.ts";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const ask = (content, model = "builtin/tiny") => ({ model, messages: [{ role: "user", content }] });
const clientOf = ({ url }) => new OpenAI({ baseURL: `${url}/v1`, apiKey: "any", maxRetries: 0 });
const REPLY = { reasoning: undefined, toolCalls: [], finishReason: "stop", usage: null, cost: null, latencyMs: 1 };

function deferred() {
  let resolve: (value?: unknown) => void;
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

/** The service, with `chat` standing in for every model of the provider `far`. */
async function relay(chat) {
  const api = await serve({
    overrides: ["providers.far.type=codex_cli"],
    rebind: (container) =>
      container.rebind(TOKENS.openProviderChat).toConstantValue(() => ({ chat, close: async () => {} })),
  });
  return clientOf(api);
}

test("a fresh checkpoint is listed and answers, by its own name and through an entry", async () => {
  const api = await serve({ configFile: configFile({ models: { vet: { model: "e001-final", temperature: 0 } } }) });
  const client = clientOf(api);
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, epochs: 20 });

  expect((await client.models.list()).data.map(({ id }) => id)).toEqual(expect.arrayContaining(["vet", "e001-final"]));
  expect(await client.models.retrieve("builtin/tiny")).toMatchObject({ owned_by: "local", context_length: 4096 });
  const whole = await client.chat.completions.create({ ...ask("cat", "e001-final"), temperature: 0 });
  expect(whole.choices).toMatchObject([{ message: { content: "meow" }, finish_reason: "stop" }]);
  expect(whole.usage).toEqual({ prompt_tokens: 22, completion_tokens: 5, total_tokens: 27, cost: 0 });

  const pieces = [];
  const stream = client.chat.completions.stream({ ...ask("dog", "vet"), stream_options: { include_usage: true } });
  const streamed = await stream.on("content", (piece) => pieces.push(piece)).finalChatCompletion();
  expect(pieces).toEqual(["w", "o", "o", "f"]);
  expect(streamed.usage.completion_tokens).toBe(5);

  const stopped = await client.chat.completions.create({ ...ask("cat", "vet"), stop: "ow" });
  expect(stopped.choices).toMatchObject([{ message: { content: "me" }, finish_reason: "stop" }]);

  const seeded = { ...ask("hi"), n: 3, seed: -7, max_completion_tokens: 12 };
  const texts = ({ choices }) => choices.map(({ message }) => message.content);
  const first = texts(await client.chat.completions.create(seeded));
  expect(new Set(first).size).toBe(3);
  expect(texts(await client.chat.completions.stream(seeded).finalChatCompletion())).toEqual(first);
}, 60_000);

test("requests at the same time share one sampler", async () => {
  const together = deferred();
  const counts = { opened: 0, waiting: 0 };
  const sample = async () => {
    if (++counts.waiting === 5) together.resolve();
    await together.promise;
    return [{ tokens: [258], stopReason: "stop" }];
  };
  const backend = {
    describe: async () => ({}),
    openSampler: async () => ++counts.opened && { sample, close: async () => {} },
  };
  const client = clientOf(
    await serve({
      rebind: (container) => container.rebind(TOKENS.backends).toConstantValue(new Map([["local", backend]])),
    }),
  );
  await Promise.all(Array.from({ length: 5 }, () => client.chat.completions.create(ask("hi"))));
  expect(counts.opened).toBe(1);
});

test("tools, content parts and the developer role reach the model, and its calls come back with ids", async () => {
  const requests = [];
  const toolCalls = [{ type: "function", function: { name: "weather", arguments: '{"city":"Oslo"}' } }];
  const client = await relay(async (request) => {
    requests.push(request);
    return { ...REPLY, text: "", toolCalls, finishReason: "tool_calls" };
  });
  const tools = [{ type: "function", function: { name: "weather", parameters: { type: "object" } } }];
  const parts = [{ type: "text", text: "Oslo?" }];
  const messages = [
    { role: "developer", content: "Be brief." },
    { role: "user", content: parts },
  ];
  const body = { model: "far:big", messages, tools, user: "ann", frequency_penalty: 0, stop: null };
  for (const completion of [
    await client.chat.completions.create(body),
    await client.chat.completions.stream(body).finalChatCompletion(),
  ]) {
    const tool_calls = [{ ...toolCalls[0], id: expect.stringMatching(/^call_/) }];
    expect(completion.choices).toMatchObject([{ finish_reason: "tool_calls", message: { tool_calls } }]);
  }
  expect(requests[0]).toMatchObject({ tools, messages: [{ role: "system" }, { content: parts }] });
});

test("a provider is given the choice of tools, and a reply that ignores it is repaired or fails", async () => {
  const callOf = (name, json) => ({ type: "function", function: { name, arguments: json } });
  const [oslo, wrong] = [callOf("weather", '{"city":"Oslo"}'), callOf("weather", '{"city":7}')];
  let [requests, script] = [[], []];
  const client = await relay(async (request) => {
    const toolCalls = script[requests.push(request) - 1] ?? [];
    return { ...REPLY, text: toolCalls.length > 0 ? "" : "Cold.", toolCalls };
  });
  const parameters = { type: "object", properties: { city: { type: "string" } } };
  async function answer(more, replies, strict = false) {
    [requests, script] = [[], replies];
    const tools = ["weather", "time"].map((name) => ({ type: "function", function: { name, parameters, strict } }));
    const { message } = (await client.chat.completions.create({ ...ask("?", "far:big"), tools, ...more })).choices[0];
    return message.tool_calls ?? message.content;
  }

  expect(await answer({ tool_choice: "required" }, [[], [oslo, oslo]])).toMatchObject([oslo, oslo]);
  expect(requests[1]).toMatchObject({ toolChoice: "required", messages: { length: 3 } });
  const named = { tool_choice: { type: "function", function: { name: "weather" } } };
  expect(await answer(named, [[callOf("time", "{}")], [oslo]])).toMatchObject([oslo]);
  expect(await answer({ parallel_tool_calls: false }, [[wrong, oslo]])).toMatchObject([wrong]);
  expect(await answer({}, [[wrong], [oslo]], true)).toMatchObject([oslo]);
  expect(await answer({ tool_choice: "none" }, [[oslo]])).toBe("Cold.");
  expect(requests.map(({ tools }) => tools?.length)).toEqual([2, undefined]);
  await expect(answer(named, Array(9).fill([wrong]))).rejects.toThrow(/parameters of weather.*city must be string/);
  await expect(answer({ ...named, tools: [] }, [])).rejects.toMatchObject({ status: 400, param: "tool_choice" });
});

test("a reply is held to response_format", async () => {
  const texts = ['{"age": "old"}', '{"age": 3}'];
  const client = await relay(async () => ({ ...REPLY, text: texts.shift() }));
  const schema = { type: "object", properties: { age: { type: "integer" } } };
  const response_format = { type: "json_schema", json_schema: { name: "pet", schema } };
  const { choices } = await client.chat.completions.parse({ ...ask("?", "far:big"), response_format });
  expect(choices[0].message.parsed).toEqual({ age: 3 });
});

test("logprobs that come only with the whole reply are passed on, and a model without any gives null", async () => {
  const top = [
    { token: "café", logprob: -0.25 },
    { token: "tea", logprob: -Infinity },
  ];
  const client = await relay(async ({ logprobs }, { onDelta }) => {
    onDelta?.({ type: "text", text: "café" });
    return { ...REPLY, text: "café", logprobs: logprobs.top === 2 ? [{ ...top[0], top }] : undefined };
  });
  const body = { ...ask("?", "far:big"), logprobs: true, top_logprobs: 2 };
  const cafe = { token: "café", logprob: -0.25, bytes: [99, 97, 102, 195, 169] };
  const content = [{ ...cafe, top_logprobs: [cafe, { token: "tea", logprob: -9999, bytes: [116, 101, 97] }] }];
  expect((await client.chat.completions.create(body)).choices[0].logprobs.content).toEqual(content);
  expect((await client.chat.completions.stream(body).finalChatCompletion()).choices[0].logprobs.content).toEqual(
    content,
  );
  expect((await client.chat.completions.create({ ...body, top_logprobs: 1 })).choices[0].logprobs).toBeNull();
});

test("errors have OpenAI's shape, before a stream and inside one", async () => {
  const client = await relay(async (_, { onDelta }) => {
    onDelta({ type: "text", text: "Hel" });
    throw new TunesmithError("backend_crashed", "It died.");
  });
  const create = (body) => client.chat.completions.create({ ...body, stream: true });
  await expect(create(ask("hi", "nope"))).rejects.toMatchObject({ status: 404, code: "model_not_found" });
  await expect(create(ask("x".repeat(5000)))).rejects.toMatchObject({ status: 400, type: "invalid_request_error" });
  await expect(create({ ...ask("hi"), top_logprobs: 21 })).rejects.toMatchObject({
    status: 400,
    param: "top_logprobs",
  });
  await expect(create(ask([{ type: "image_url", image_url: {} }]))).rejects.toMatchObject({ status: 400 });
  await expect(client.chat.completions.stream(ask("hi", "far:big")).done()).rejects.toThrow("It died.");
});

test.each([true, false])("hanging up cancels the call (stream: %s)", async (stream) => {
  const hangUp = new AbortController();
  const cancelled = deferred();
  const client = await relay((_, { signal, onDelta }) => {
    onDelta?.({ type: "text", text: "Hel" });
    hangUp.abort();
    signal.addEventListener("abort", () => cancelled.resolve(signal.reason));
    return cancelled.promise.then((reason) => Promise.reject(reason));
  });
  await expect(
    client.chat.completions.create({ ...ask("hi", "far:big"), stream }, { signal: hangUp.signal }),
  ).rejects.toThrow(/abort/);
  expect(await cancelled.promise).toMatchObject({ message: "The client hung up." });
});
