/**
 * Sample files from the makers of each format: LLaMA-Factory's `data` folder as `llama-factory`, and ms-swift's page
 * on custom datasets, whose code blocks are rows. What is expected of each follows from those makers' own docs.
 */

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { exampleSettingsSchema, examplesOfRow } from "../../../src/domain/data/datasets/examples.ts";
import { createRenderer } from "../../../src/domain/models/renderers/renderers.ts";
import { dpoSpecSchema } from "../../../src/domain/training/dpo-spec.ts";
import { renderPair } from "../../../src/domain/training/pair-data.ts";
import { realModel } from "../../support/real-models.ts";
import { publicData } from "../support/public-data.ts";

const model = realModel("qwen3");
const renderer = createRenderer("qwen3_instruct", model);
const decode = (tokens, weights?) => model.tokenizer.decode(tokens.filter((_, i) => !weights || weights[i] > 0));
const ended = (texts) =>
  texts
    .map((text) => `${text}<|im_end|>`)
    .join("")
    .normalize();
const said = (messages, role = "assistant") =>
  messages.filter((each) => each.role === role).map(({ content }) => content);

function rowsOf(path, context) {
  const text = readFileSync(publicData(path)(context), "utf8");
  if (path.endsWith(".json")) return JSON.parse(text);
  // The page also has rows with "..." in place of some messages.
  return text
    .split("\n")
    .flatMap((line) => (line.startsWith('{"') && !/\[\.\.\.|\.\.\.\]/.test(line) ? JSON.parse(line) : []));
}

function supervised(values) {
  const [{ tokens, weights }] = examplesOfRow({ line: 1, values }, exampleSettingsSchema.parse({}), renderer);
  return { whole: decode(tokens), trained: decode(tokens, weights) };
}

function compared(values) {
  const { pair } = renderPair(
    { renderer },
    { line: 1, values },
    dpoSpecSchema.parse({ kind: "dpo", base_model: "m", dataset: "d" }),
  );
  return pair && [pair.chosen, pair.rejected].map(({ targets, weights }) => decode(targets, weights));
}

test("OpenAI's chat format: the replies are trained", (context) => {
  const rows = rowsOf("tinker-conversations/conversations.jsonl", context);
  expect(rows.map((row) => supervised(row).trained)).toEqual(rows.map(({ messages }) => ended(said(messages))));
});

test("Alpaca: the instruction and its input are asked, and the output is trained", (context) => {
  for (const row of rowsOf("llama-factory/alpaca_en_demo.json", context)) {
    const { whole, trained } = supervised(row);
    expect(whole).toContain(ended([[row.instruction, row.input].filter((text) => text.trim()).join("\n\n")]));
    expect(trained).toBe(ended([row.output]));
  }
});

test.for(["en", "zh"])(
  "ShareGPT with tools (%s): replies and calls are trained, and results are not",
  (language, context) => {
    for (const row of rowsOf(`llama-factory/glaive_toolcall_${language}_demo.json`, context)) {
      const { whole, trained } = supervised(row);
      for (const { name } of JSON.parse(row.tools || "[]")) expect(whole).toContain(`"name": "${name}"`);
      const turns = (from) =>
        row.conversations.filter((turn) => turn.from === from).map(({ value }) => value.normalize());
      for (const text of [...turns("human"), ...turns("observation")]) expect(whole).toContain(text);
      const call = /<tool_call>\n(.*)\n<\/tool_call><\|im_end\|>/g;
      expect([...trained.matchAll(call)].map(([, json]) => JSON.parse(json))).toEqual(
        turns("function_call").map((json) => JSON.parse(json)),
      );
      expect(trained.replace(call, "")).toBe(ended(turns("gpt")));
    }
  },
);

test("ShareGPT preferences: the two replies are compared, after the conversation", (context) => {
  for (const row of rowsOf("llama-factory/dpo_en_demo.json", context)) {
    const sides = [row.chosen, row.rejected].map(({ value }) => ended([value]));
    expect(compared(row)).toEqual(sides[0] === sides[1] ? undefined : sides);
  }
});

test("unpaired preferences: only the replies that are labelled true are trained", (context) => {
  const rows = rowsOf("llama-factory/kto_en_demo.json", context);
  const expected = rows.map(({ messages, label }) => (label ? ended(said(messages)) : ""));
  expect(rows.map((row) => supervised(row).trained)).toEqual(expected);
  expect(expected.filter(Boolean)).toHaveLength(150);
});

test("LLaMA-Factory's messages: those with a loss_weight are trained, or compared", (context) => {
  const weighted = (messages) =>
    ended(messages.filter(({ loss_weight }) => loss_weight).map(({ content }) => content[0].value));
  for (const row of rowsOf("llama-factory/v1_sft_demo.jsonl", context))
    expect(supervised(row).trained).toBe(weighted(row.messages));
  for (const row of rowsOf("llama-factory/v1_dpo_demo.jsonl", context)) {
    expect(compared(row)).toEqual([row.chosen_messages, row.rejected_messages].map(weighted));
  }
});

test("pictures refuse the file", (context) => {
  for (const row of rowsOf("llama-factory/mllm_demo.json", context)) expect(() => supervised(row)).toThrow(/"images"/);
});

test("ms-swift: its four layouts, its marks and its rejected_response", (context) => {
  const rows = rowsOf("ms-swift/Custom-dataset.md", context);
  const first = (has) => rows.find(has);
  const standard = supervised(rows[0]);
  expect(standard.trained).toBe(ended(["<response1>", "<response2>"]));
  expect(supervised(first((row) => row.conversation))).toEqual(standard);
  expect(supervised(first((row) => row.query))).toEqual(standard);
  expect(supervised(first((row) => row.instruction)).trained).toBe(ended(["<response>"]));

  const marked = first(({ messages }) => messages?.some(({ loss }) => loss === true));
  expect(supervised(marked).trained).toBe(ended(said(marked.messages.filter(({ loss }) => loss))));
  expect(supervised(first(({ label }) => label === false)).trained).toBe("");
  const pair = first((row) => row.rejected_response && row.messages.length > 3);
  expect(compared(pair)).toEqual([ended(said(pair.messages).slice(-1)), ended([pair.rejected_response])]);
});
