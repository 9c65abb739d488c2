import OpenAI from "openai";
import { expect, test } from "vitest";
import { ChatCompletionService } from "../../../src/app/serving/chat-completions.ts";
import { SCHEMAS, validatorOf } from "../../support/json-schemas.ts";
import { serve } from "../../support/service.ts";

const ASK = { model: "builtin/tiny", messages: [{ role: "user" as const, content: "hi" }] };
const formatOf = (schema) => ({ type: "json_schema" as const, json_schema: { name: "reply", schema } });

async function tiny() {
  let service: ChatCompletionService;
  const api = await serve({
    overrides: ["calls.repairs=0"],
    rebind: (container) => {
      service = container.get(ChatCompletionService);
    },
  });
  return {
    service,
    completions: new OpenAI({ baseURL: `${api.url}/v1`, apiKey: "any", maxRetries: 0 }).chat.completions,
  };
}

test("an untrained model's replies fit their schemas and labels, in one batch and with no repair", async () => {
  const { completions, service } = await tiny();
  await Promise.all(
    Object.values(SCHEMAS)
      .slice(0, 4)
      .map(async ({ schema }, seed) => {
        const request = { ...ASK, response_format: formatOf(schema), max_tokens: 56, seed, temperature: seed % 3 };
        const { choices, usage } = await completions.create(request);
        expect(validatorOf(schema)(choices[0].message.content)).toBe(true);
        expect(usage.completion_tokens).toBeLessThanOrEqual(56);
      }),
  );

  const cut = await completions.create({
    ...ASK,
    response_format: formatOf({ type: "string", minLength: 5 }),
    max_tokens: 8,
    seed: 1,
  });
  expect(cut.choices[0]).toMatchObject({
    finish_reason: "length",
    message: { content: expect.stringMatching(/^".{5}"$/) },
  });
  const tooFew = completions.create({ ...ASK, response_format: { type: "json_object" }, max_tokens: 2 });
  await expect(tooFew).rejects.toMatchObject({ status: 400, message: expect.stringContaining("Raise max_tokens") });

  const { signal } = new AbortController();
  const labels = ["a", "b", "c"];
  const chat = (request) =>
    service.chat({ ...ASK, seed: 0, constraint: { type: "labels", labels }, ...request }, { signal });
  const scores = await Promise.all(
    labels.map(async (label) => {
      const [{ logprobs }] = await chat({
        count: 1,
        constraint: { type: "labels", labels: [label] },
        logprobs: { top: 0 },
      });
      return logprobs[0].logprob;
    }),
  );
  const [greedy] = await chat({ count: 1, generation: { temperature: 0 } });
  expect(greedy).toMatchObject({ text: labels[scores.indexOf(Math.max(...scores))], finishReason: "stop" });
  const drawn = await chat({ count: 300, generation: { temperature: 2, max_tokens: 2 } });
  const odds = scores.map((score) => Math.exp(score / 2));
  for (const [i, label] of labels.entries()) {
    const share = drawn.filter(({ text }) => text === label).length / drawn.length;
    expect(Math.abs(share - odds[i] / (odds[0] + odds[1] + odds[2]))).toBeLessThan(0.07);
  }
}, 60_000);

test("a local model's logprobs spell its reply, whole and streamed", async () => {
  const { completions } = await tiny();
  const request = { ...ASK, max_tokens: 24, n: 2, seed: 3, logprobs: true, top_logprobs: 3 };
  const whole = await completions.create(request);
  const chunks = [];
  const streamed = await completions
    .stream(request)
    .on("chunk", (chunk) => chunks.push(chunk.choices[0]))
    .finalChatCompletion();
  for (const [i, { message, logprobs }] of whole.choices.entries()) {
    expect(Buffer.from(logprobs.content.flatMap(({ bytes }) => bytes)).toString()).toBe(message.content);
    const near = logprobs.content.map(({ bytes, logprob }) => ({ bytes, logprob: expect.closeTo(logprob, 3) }));
    expect(streamed.choices[i].logprobs.content).toMatchObject(near);
  }
  expect(chunks.filter(({ delta, logprobs }) => delta.content && logprobs).length).toBeGreaterThan(10);

  const [greedy] = (await completions.create({ ...request, n: 1, temperature: 0 })).choices;
  for (const { top_logprobs: top, ...chosen } of greedy.logprobs.content) {
    expect([top.length, top[0]]).toEqual([3, chosen]);
    expect(top).toEqual(top.toSorted((a, b) => b.logprob - a.logprob));
  }
  expect((await completions.create({ ...ASK, max_tokens: 1 })).choices[0].logprobs).toBeNull();
}, 60_000);

test("a model whose template has no tools calls a named or a required one, and reads its result", async () => {
  const { completions } = await tiny();
  const parameters = { type: "object", properties: { unit: { enum: ["C", "F"] } }, required: ["unit"] };
  const tools = [
    { type: "function", function: { name: "heat", parameters, strict: true } },
    { type: "function", function: { name: "time", strict: true } },
  ];
  const request = { ...ASK, tools, seed: 0, max_tokens: 100 };
  const named = { ...request, tool_choice: { type: "function", function: { name: "heat" } } };
  const [{ message, finish_reason }] = (await completions.stream(named).finalChatCompletion()).choices;
  const heat = { name: "heat", parsed_arguments: { unit: expect.stringMatching(/^[CF]$/) } };
  expect([finish_reason, message]).toMatchObject(["tool_calls", { content: null, tool_calls: [{ function: heat }] }]);

  const { choices } = await completions.parse({ ...request, tools: tools.slice(1), tool_choice: "required" });
  expect(choices[0].message.tool_calls).toMatchObject([{ function: { name: "time" } }]);
  expect(choices[0].message.tool_calls[0].function.parsed_arguments).toEqual({});

  const messages = [...ASK.messages, message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "20" }];
  const answered = await completions.create({ ...ASK, messages, max_tokens: 2 });
  expect(answered.choices[0].message.tool_calls).toBeUndefined();
}, 60_000);

test("a penalty changes greedy choices as OpenAI's formula says, and leaves the logprobs alone", async () => {
  const { completions } = await tiny();
  const greedy = { ...ASK, max_tokens: 24, temperature: 0, logprobs: true, top_logprobs: 20 };
  const penalties = { frequency_penalty: 0.02, presence_penalty: 0.05 };
  const { content } = (await completions.create({ ...greedy, ...penalties })).choices[0].logprobs;
  for (const [at, { bytes, top_logprobs }] of content.entries()) {
    const scoreOf = (entry) => {
      const count = content.slice(0, at).filter((earlier) => `${earlier.bytes}` === `${entry.bytes}`).length;
      return entry.logprob - count * penalties.frequency_penalty - Math.sign(count) * penalties.presence_penalty;
    };
    expect(bytes).toEqual(top_logprobs.toSorted((a, b) => scoreOf(b) - scoreOf(a))[0].bytes);
  }
  expect(content.some(({ logprob, top_logprobs }) => logprob < top_logprobs[0].logprob)).toBe(true);

  const drawn = await completions.create({ ...greedy, temperature: 0.01, seed: 0, presence_penalty: 2 });
  const tokens = drawn.choices[0].logprobs.content.map(({ bytes }) => `${bytes}`);
  expect([new Set(tokens).size, tokens.length > 10]).toEqual([tokens.length, true]);
}, 60_000);
