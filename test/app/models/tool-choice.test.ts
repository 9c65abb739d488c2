import { describe, expect, test } from "vitest";
import { ConstrainedReply } from "../../../src/adapters/engine/grammar/constrained-reply.ts";
import { replyGrammar } from "../../../src/adapters/engine/grammar/reply-grammar.ts";
import { Vocabulary } from "../../../src/adapters/engine/grammar/vocabulary.ts";
import { JsonTokenizer } from "../../../src/adapters/tokenizers/json-tokenizer.ts";
import { SamplerChatModel } from "../../../src/app/models/sampler-chat-model.ts";
import { createRenderer } from "../../../src/domain/models/renderers/renderers.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { validatorOf } from "../../support/json-schemas.ts";
import { inPlace } from "../../support/offloader.ts";
import { CHATML, toyModel, toyTokenizerJson } from "../../support/toy-model.ts";

const MARKERS =
  `<|begin_of_text|> <|start_header_id|> <|end_header_id|> <|eot_id|> <|start|> <|channel|> <|message|> <|end|>
  <|return|> <|call|> <|constrain|> <tool_call> </tool_call>`.split(/\s+/);
const tokenizer = new JsonTokenizer({
  ...toyTokenizerJson,
  added_tokens: [
    ...toyTokenizerJson.added_tokens,
    ...MARKERS.map((content, i) => ({ id: 265 + i, content, special: true })),
  ],
});
const SIZE = 265 + MARKERS.length;
const vocabulary = new Vocabulary(tokenizer, SIZE);

const CITY = { type: "object", properties: { city: { type: "string", maxLength: 9 } }, required: ["city"] };
const tools = [
  { type: "function", function: { name: "get", parameters: CITY, strict: true } },
  { type: "function", function: { name: "get_time" } },
];
const FITS = { get: validatorOf(CITY), get_time: validatorOf({ const: {} }) };
const tagged = (name, json) => `<tool_call>\n{"name": "${name}", "arguments": ${json}}\n</tool_call>`;

/** Qwen3.5's syntax, whose arguments are not JSON. */
const XML_CALLS = `{{ tools | tojson if tools }}${CHATML.replace(
  "{{ m.content }}",
  "{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call><function={{ c.function.name }}>" +
    "{% for key, value in c.function.arguments | items %}<parameter={{ key }}>{{ value }}</parameter>{% endfor %}" +
    "</function></tool_call>{% endfor %}",
)}`;

/** Chats with a model that prefers the tokens of `written`, and then any token. */
function modelOf(name, template = CHATML) {
  const profile = toyModel(template, { tokenizer });
  const format = inPlace({ profile, renderer: createRenderer(name, profile) });
  return async (request, written = "", seed = 0) => {
    const [script, random, tokens] = [tokenizer.encode(written), new Pcg64([seed]), []];
    const below = (count) => Math.floor(random.random() * count);
    let prompt: string;
    async function sample(asked) {
      prompt = tokenizer.decode(asked.prompt);
      const reply = new ConstrainedReply(replyGrammar(asked.constraint, asked, vocabulary), asked.maxTokens);
      while (reply.hasBegun ? !reply.isComplete : tokens.length < script.length) {
        tokens.push(reply.write(script[tokens.length] ?? below(SIZE), ({ length }) => below(length)));
      }
      return [{ tokens, logprobs: [], stopReason: "stop" }];
    }
    const messages = [{ role: "user", content: "?" }];
    const reply = await new SamplerChatModel({ sample }, format).chat({ messages, tools, ...request });
    return { ...reply, prompt, calls: reply.toolCalls.map(({ function: call }) => [call.name, call.arguments]) };
  };
}

describe.each([
  ["qwen3", modelOf("qwen3")],
  ["llama3_1", modelOf("llama3_1", `Environment: ipython${CHATML}`)],
  ["gpt_oss_low_reasoning", modelOf("gpt_oss_low_reasoning")],
  ["role_colon", modelOf("role_colon")],
  ["a template without tools", modelOf("chat_template")],
  ["a template whose calls are not JSON", modelOf("chat_template", XML_CALLS)],
])("%s", (_, chat) => {
  test("random tokens give the calls that were asked for", async () => {
    const names = new Set();
    for (let seed = 0; seed < 8; seed++) {
      const generation = { max_tokens: 130 + 10 * seed };
      const { calls, text } = await chat({ toolChoice: "required", generation }, "", seed);
      expect([calls.length > 0, text]).toEqual([true, ""]);
      for (const [name, json] of calls) expect(FITS[name](json), json).toBe(true);
      names.add(calls[0][0]);
      const named = await chat({ toolChoice: { name: "get" }, generation }, "", seed);
      expect(named.calls).toEqual([["get", expect.toSatisfy(FITS.get)]]);
    }
    expect(names.size).toBe(2);
  });
});

const qwen = modelOf("qwen3");
const OSLO = ["get", '{"city": "Oslo"}'] as const;
const NO_THOUGHT = "<think>\n\n</think>\n\n";
const TWICE = `${tagged(...OSLO)}\n${tagged("get_time", "{}")}<|im_end|>`;

test("a model's own prompt, reasoning and calls are left as they are", async () => {
  for (const toolChoice of ["auto", "required"]) {
    const { prompt, ...reply } = await qwen({ toolChoice }, `<think>\nhm\n</think>\n\n${TWICE}`);
    expect(reply).toMatchObject({ reasoning: "hm", calls: [OSLO, ["get_time", "{}"]], finishReason: "tool_calls" });
    expect([prompt.includes('"get_time"'), prompt.includes("strict")]).toEqual([true, false]);
    expect((await qwen({ toolChoice, parallelToolCalls: false }, NO_THOUGHT + TWICE)).calls).toEqual([OSLO]);
  }
});

test.each([
  ["as a token", qwen, ""],
  ["in pieces", modelOf("role_colon"), " "],
])("text is free until a call starts with its tag %s", async (_, chat, lead) => {
  const reply = await chat({ toolChoice: "auto" }, `${lead}Let me see.\n${tagged("get", '{"town": 1}')}`);
  expect(reply.text).toBe("Let me see.");
  expect(reply.calls[0]).toEqual(["get", expect.toSatisfy(FITS.get)]);
  expect(await chat({ toolChoice: "auto" }, `${lead}No <tool> today.`)).toMatchObject({ calls: [] });
  const refused = await chat({ toolChoice: "none" }, lead + TWICE);
  expect([refused.calls, refused.prompt.includes("get_time")]).toEqual([[], false]);
});

test("a tag in the reasoning starts no call", async () => {
  const reply = await qwen({ toolChoice: "auto" }, "<think>\n<tool_call> no\n</think>\n\nHi<|im_end|>");
  expect(reply).toMatchObject({ text: "Hi", calls: [] });
});

test("with tools and a schema, a reply is one or the other", async () => {
  const request = { toolChoice: "auto", schema: { enum: [7] } };
  expect(await qwen(request, `${NO_THOUGHT}7<|im_end|>`)).toMatchObject({ text: "7", calls: [] });
  expect((await qwen(request, NO_THOUGHT + TWICE)).calls).toHaveLength(2);
  const { text, calls } = await qwen(request, "Hello");
  expect(text === "7" || calls.length > 0).toBe(true);
});

test("a template without tools is given calls and results as text, unless the request has no choice", async () => {
  const call = { type: "function", function: { name: "get_time", arguments: "{}" } };
  const messages = [
    { role: "user", content: "?" },
    { role: "assistant", content: "", tool_calls: [call, call] },
    ...["1", "2<|im_end|>"].map((content) => ({ role: "tool", content })),
  ];
  const chat = modelOf("chat_template");
  const { prompt, text } = await chat({ messages, toolChoice: "auto" }, "Noon.<|im_end|>");
  expect(text).toBe("Noon.");
  expect(prompt).toContain(`assistant\n${tagged("get_time", "{}")}\n<tool_call>`);
  expect(prompt).toContain("user\n<tool_response>\n1\n</tool_response>\n<tool_response>\n2<|im_end|>\n");
  await expect(chat({ messages })).rejects.toThrow("no place for");
});
