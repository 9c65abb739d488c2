import fc from "fast-check";
import { expect, test } from "vitest";
import { JsonTokenizer } from "../../../src/adapters/tokenizers/json-tokenizer.ts";
import { SamplerChatModel } from "../../../src/app/models/sampler-chat-model.ts";
import { createRenderer } from "../../../src/domain/models/renderers/renderers.ts";
import { inPlace } from "../../support/offloader.ts";
import { CHATML, toyModel, toyTokenizerJson } from "../../support/toy-model.ts";

const toolTags = ["<tool_call>", "</tool_call>"].map((content, i) => ({ id: 265 + i, content, special: false }));
const tokenizer = new JsonTokenizer({
  ...toyTokenizerJson,
  added_tokens: [...toyTokenizerJson.added_tokens, ...toolTags],
});
const OPENS_THOUGHT = CHATML.replace("assistant\n{% endif", "assistant\n<think>\n{% endif");

/** Streams the chat of a model that writes `written`, whatever it is asked. */
async function chat(written, { renderer = "qwen3", template = CHATML, streams = true, ...request } = {}) {
  const profile = toyModel(template, { tokenizer });
  const tokens = [written].flat().flatMap((piece) => tokenizer.encode(piece));
  const sampler = {
    async sample({ prompt, constraint }, signal, onToken) {
      result.constraint = constraint;
      result.prompt = tokenizer.decode(prompt);
      for (const token of streams ? tokens : []) {
        onToken(token, 0, { logprob: -token });
        signal.throwIfAborted();
      }
      result.early = structuredClone(result.deltas);
      return [{ tokens, logprobs: tokens.map((token) => -token), stopReason: "length" }];
    },
  };
  const result = { deltas: { text: [], reasoning: [] } };
  const model = new SamplerChatModel(sampler, inPlace({ profile, renderer: createRenderer(renderer, profile) }));
  const reply = await model.chat(
    { messages: [{ role: "user", content: "?" }], ...request },
    { onDelta: ({ type, text }) => result.deltas[type].push(text) },
  );
  return { ...result, reply };
}

const words = fc
  .array(fc.constantFrom("a", "b", " ", "\n", "é", "😀", "日", "<", "User", ":", "END"), { maxLength: 20 })
  .map((pieces) => pieces.join(""));

test.each([
  ["qwen3", CHATML, (thought, text) => `<think>\n${thought}\n</think>\n\n${text}<|im_end|>`],
  ["chat_template", CHATML, (thought, text) => `<think>${thought}</think>${text}<|im_end|>`],
  ["chat_template", OPENS_THOUGHT, (thought, text) => `${thought}</think>\n\n${text}<|im_end|>`],
  ["role_colon", undefined, (_, text) => ` ${text}\n\nUser:`],
])("%s: the deltas are whole characters, and add up to the reply", async (renderer, template, write) => {
  const property = fc.asyncProperty(words, words, fc.subarray(["END", "a😀", " b"]), async (thought, text, stop) => {
    const options = { renderer, template, generation: { stop } };
    const { reply, deltas } = await chat(write(thought, text), options);
    expect(deltas.text.join("")).toBe(reply.text);
    expect(deltas.reasoning.join("")).toBe(reply.reasoning ?? "");
    for (const piece of [...deltas.text, ...deltas.reasoning]) expect(piece).not.toMatch(/[\uFFFD\p{Cs}]/u);
    for (const each of stop) expect(reply.text).not.toContain(each);
    const unstreamed = await chat(write(thought, text), { ...options, streams: false });
    expect(unstreamed.deltas.text.join("")).toBe(reply.text);
  });
  await fc.assert(property, { seed: 6, numRuns: 200 });
});

test("reasoning and text are passed on while they are sampled, and a tool call is not", async () => {
  const call = '<tool_call>\n{"name": "f", "arguments": {"x": 1}}\n</tool_call>';
  const { reply, early } = await chat(`<think>\nhm\n</think>\n\nok\n${call}<|im_end|>`);
  expect(early).toEqual({ reasoning: ["h", "m"], text: ["o", "k"] });
  expect(reply).toMatchObject({ text: "ok", finishReason: "tool_calls", toolCalls: [{ function: { name: "f" } }] });
});

test("a tool call's tag is not passed on where it is spelled a piece at a time", async () => {
  const pieces = [...' ok\n<tool_call>\n{"name": "f", "arguments": {}}\n</tool_call>\n\nUser:'];
  const { reply, deltas } = await chat(pieces, { renderer: "role_colon" });
  expect([deltas.text.join(""), reply.finishReason]).toEqual(["ok", "tool_calls"]);
});

test("a stop ends the sampling, but not from inside the reasoning", async () => {
  const { reply } = await chat("<think>END</think>okEND and so on", { generation: { stop: ["END"] } });
  expect(reply).toMatchObject({ reasoning: "END", text: "ok", finishReason: "stop", usage: { outputTokens: 10 } });
});

test("a thought that the prompt opened stays reasoning when it is cut off", async () => {
  const { reply } = await chat("so far", { renderer: "chat_template", template: OPENS_THOUGHT });
  expect(reply).toMatchObject({ reasoning: "so far", text: "", finishReason: "length" });
});

test("a schema is in the prompt and constrains a model without tools, and a constraint leaves the prompt alone", async () => {
  const schema = { type: "object" };
  const constraint = { type: "json", schema };
  expect(await chat("{}", { schema })).toMatchObject({
    prompt: expect.stringContaining('schema: {"type":"object"}'),
    constraint,
  });
  expect(
    (await chat("{}", { schema, tools: [{ type: "function", function: { name: "f" } }] })).constraint,
  ).toBeUndefined();
  expect(await chat("{}", { constraint })).toMatchObject({ prompt: (await chat("{}")).prompt, constraint });
});

test.each([true, false])("logprobs are those of the answer alone (the sampler streams: %s)", async (streams) => {
  const request = { logprobs: { top: 0 }, generation: { stop: ["END"] }, streams };
  const { reply } = await chat("<think>\né ok\n</think>\n\né okEND<|im_end|>", request);
  expect(reply.logprobs).toEqual([
    ...[0xc3, 0xa9].map((byte) => ({ token: "\uFFFD", logprob: -byte, bytes: [byte], top: [] })),
    ...[..." ok"].map((token) => ({ token, logprob: -token.charCodeAt(0), top: [] })),
  ]);
});
