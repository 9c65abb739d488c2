import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { beforeAll, expect, it } from "vitest";
import { FolderTokenizerLoader } from "../../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { textOf, thinkingOf } from "../../../src/domain/chat/message.ts";
import { splitRows } from "../../../src/domain/data/datasets/split.ts";
import { isTemplateRenderer } from "../../../src/domain/models/renderers/jinja/template-switches.ts";
import { createRenderer, rendererNameSchema } from "../../../src/domain/models/renderers/renderers.ts";
import { BatchPlan } from "../../../src/domain/training/batches.ts";
import { toDatum } from "../../../src/domain/training/datum.ts";
import { cookbookPython } from "../support/cookbook.ts";
import { tokenizerFolder } from "../support/tokenizers.ts";
import { kindsOfDifference } from "./differences.ts";
import { generatedChats, plainChat, plainText } from "./generated-chats.ts";

const FAMILIES = [
  { renderers: /^(role_colon|llama3)/, tokenizer: "llama3", typed: "<|eot_id|>", rich: false },
  { renderers: /^qwen3/, tokenizer: "qwen3", typed: "<tool_response>", rich: true },
  { renderers: /^deepseekv3/, tokenizer: "deepseek_v3", typed: "<｜Assistant｜>", rich: true },
  { renderers: /^kimi_k2/, tokenizer: "kimi", typed: "<|im_end|>", rich: true },
  { renderers: /^gpt_oss/, tokenizer: "gptoss", typed: "<|end|>", rich: true },
];
/** The renderers that this version of the cookbook has. current-models.test.ts checks the newer ones. */
const RENDERERS = rendererNameSchema.options.filter(
  (name) => !isTemplateRenderer(name) && !/^llama3_1|^kimi_k\d\d/.test(name),
);
const familyOf = (name) => FAMILIES.find(({ renderers }) => renderers.test(name));
const chats = Object.fromEntries(
  RENDERERS.map((name, seed) => [name, generatedChats({ ...familyOf(name), seed, count: 400 })]),
);
const texts = fc.sample(plainText, { seed: 1, numRuns: 3000 }).concat("a".repeat(999), " ".repeat(999));

const rows = fc.sample(plainChat, { seed: 1, numRuns: 103 });
const FILES = [
  { renderer: "llama3", seed: 0, testSize: 10, batchSize: 8, epochs: 3, maxLength: 4096 },
  { renderer: "qwen3", seed: 7, testSize: 0, batchSize: 32, epochs: 2, maxLength: 80 },
  { renderer: "role_colon", seed: 2 ** 32 + 1, testSize: 1, batchSize: 17, epochs: 2, maxLength: 4096 },
];

const folders = {};
const models = {};
let cookbook;
beforeAll(async () => {
  for (const { tokenizer } of FAMILIES) {
    folders[tokenizer] = await tokenizerFolder(tokenizer);
    models[tokenizer] = await new FolderTokenizerLoader().load(folders[tokenizer]);
  }
  const folderOf = (name) => folders[familyOf(name).tokenizer];
  cookbook = await (await cookbookPython()).run(join(import.meta.dirname, "cookbook_renderings.py"), {
    renderers: Object.fromEntries(RENDERERS.map((name) => [name, { folder: folderOf(name), chats: chats[name] }])),
    files: FILES.map((file) => ({ ...file, folder: folderOf(file.renderer), rows })),
    folders: Object.values(folders),
    texts,
  });
});

it.each(FAMILIES)("encodes text as Python does with $tokenizer", ({ tokenizer }) => {
  expect(texts.map((text) => models[tokenizer].tokenizer.encode(text))).toEqual(cookbook.texts[folders[tokenizer]]);
});

it.each(RENDERERS)("renders and parses as the cookbook does with %s", (name) => {
  const { tokenizer, typed } = familyOf(name);
  const model = models[tokenizer];
  const renderer = createRenderer(name, model);
  expect(renderer.stop).toEqual(cookbook.renderers[name].stop);

  const counts = { all: 0, equal: 0, "refused by both": 0 };
  const unexplained = [];
  for (const [i, chat] of chats[name].entries()) {
    for (const comparison of comparisons(renderer, chat, cookbook.renderers[name].chats[i])) {
      const { ours, theirs } = comparison;
      const found = { name, typed, decode: (tokens) => model.tokenizer.decode(tokens), ...comparison };
      const agreed = ours === "refused" ? "refused by both" : "equal";
      const kinds = isDeepStrictEqual(ours, theirs) ? [agreed] : kindsOfDifference(found);
      for (const kind of kinds) counts[kind] = (counts[kind] ?? 0) + 1;
      counts.all++;
      if (kinds.length === 0) unexplained.push(found);
    }
  }
  console.log(name, JSON.stringify(counts));
  expect(unexplained.slice(0, 1), `${unexplained.length} differences are of no known kind`).toEqual([]);
  expect(counts.equal).toBeGreaterThan(chats[name].length);
});

it.each(FILES)("draws the cookbook's batches with seed $seed and $testSize test rows", (file) => {
  const renderer = createRenderer(file.renderer, models[familyOf(file.renderer).tokenizer]);
  const datum = (messages) => toDatum(renderer.supervisedExample(messages, "all_assistant_messages"), file.maxLength);
  const { train, test } = splitRows(rows, file.testSize, file.seed);
  const steps = [...new BatchPlan(train, { ...file, dropLast: true }).from(0)].map((batch) => batch.rows.map(datum));

  const theirs = cookbook.files[FILES.indexOf(file)];
  expect(steps).toEqual(theirs.steps.map((step) => step.map(ifItTeaches)));
  expect(test.map(datum)).toEqual(theirs.test.map(ifItTeaches));
});

function* comparisons(renderer, { messages, tools, trainOn, maxLength }, { example, prompt, replies }) {
  const ours = orRefused(() => renderer.supervisedExample(messages, trainOn, tools));
  const theirs = example === "refused" ? example : { tokens: example.tokens, weights: example.weights };
  yield { of: "example", messages, tools, trainOn, ours, theirs };
  if (theirs !== "refused") expect(toDatum(theirs, maxLength)).toEqual(ifItTeaches(example.datum));

  const asked = messages.slice(0, -1);
  yield {
    of: "prompt",
    messages: asked,
    tools,
    ours: orRefused(() => ({ tokens: renderer.generationPrompt(asked, tools) })),
    theirs: prompt === "refused" ? prompt : { tokens: prompt },
  };
  for (const { tokens, parsed } of replies === "refused" ? [] : replies) {
    yield { of: "reply", tokens, ours: reading(renderer.parseReply(tokens)), theirs: reading(parsed) };
  }
}

function reading({ message, ending }) {
  const calls = (message.tool_calls ?? []).map(({ id, function: call }) => ({ id: id ?? null, ...call }));
  return { text: textOf(message), thinking: thinkingOf(message), calls, ending };
}

/** The cookbook keeps a datum whose weights are all zero. We make none. */
const ifItTeaches = (datum) => (datum.weights.some(Boolean) ? datum : undefined);

function orRefused(work) {
  try {
    return work();
  } catch (error) {
    if (error.code !== "invalid_data") throw error;
    return "refused";
  }
}
