import fc from "fast-check";
import { expect, it } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { FolderTokenizerLoader } from "../../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { defaultRendererName } from "../../../src/domain/models/renderers/default-renderer.ts";
import { createRenderer } from "../../../src/domain/models/renderers/renderers.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { toyTokenizerJson } from "../../support/toy-model.ts";

const load = (files) => new FolderTokenizerLoader().load(scratchFolder(files));
const loadToy = (files = {}) => load({ "tokenizer.json": toyTokenizerJson, ...files });

it("round-trips any text, and never makes a control token of typed text", async () => {
  const { tokenizer } = await loadToy();
  const piece = fc.oneof(fc.constantFrom(...tokenizer.controlTokens.keys(), "\uFEFF"), fc.string({ unit: "grapheme" }));
  const property = fc.property(fc.array(piece, { maxLength: 4 }), (pieces) => {
    const tokens = tokenizer.encodePlain(pieces.join(""));
    expect(tokenizer.decode(tokens)).toBe(pieces.join(""));
    expect(Math.max(...tokens)).toBeLessThan(257);
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
  expect(tokenizer.encode("<s>a<think>")).toEqual([257, 97, 263]);
  expect(tokenizer.decode([97, 9999])).toBe("a");
});

it("gathers every EOS, and lets a null BOS override config.json", async () => {
  const model = await loadToy({
    "config.json": { model_type: "qwen2", hidden_size: 8, bos_token_id: 257 },
    "generation_config.json": { eos_token_id: [258, 260] },
    "tokenizer_config.json": {
      bos_token: null,
      eos_token: { content: "<|im_end|>" },
      additional_special_tokens: ["[INST]"],
    },
  });
  expect(model).toMatchObject({ bosId: undefined, eosIds: [260, 258], specialIds: new Set([260, 261]), hiddenSize: 8 });
});

it.each([
  { model_type: "qwen3_5", vision_config: { hidden_size: 1152 } },
  // Here the size at the top is that of the projection from images.
  { model_type: "paligemma", hidden_size: 2048 },
])("reads the language model of a $model_type from text_config", async (top) => {
  const model = await loadToy({ "config.json": { ...top, text_config: { hidden_size: 4096, eos_token_id: 258 } } });
  expect(model).toMatchObject({ modelType: top.model_type, hiddenSize: 4096, eosIds: [258] });
});

it("reads named templates, and prefers chat_template.jinja however an editor saved it", async () => {
  const chat_template = [
    { name: "tool_use", template: "T" },
    { name: "default", template: "D" },
  ];
  const named = { "tokenizer_config.json": { chat_template } };
  expect((await loadToy(named)).chatTemplate).toEqual({ default: "D", toolUse: "T" });
  expect((await loadToy({ ...named, "chat_template.jinja": "\uFEFFa\r\nb" })).chatTemplate).toEqual({
    default: "a\nb",
  });
});

it("reads a GPT-2 folder that has only a vocabulary and merges", async () => {
  const model = await load({
    "config.json": { model_type: "gpt2", n_embd: 8, bos_token_id: 3, eos_token_id: 3 },
    "vocab.json": { a: 0, b: 1, ab: 2, "<|endoftext|>": 3 },
    "merges.txt": "#version: 0.2\na b\n",
  });
  expect(model.tokenizer.encode("aba<|endoftext|>")).toEqual([2, 0, 3]);
  expect(model).toMatchObject({ bosId: 3, eosIds: [3], hiddenSize: 8, chatTemplate: undefined });
});

it("loads builtin/tiny as a chat model", async () => {
  const model = await load(
    Object.fromEntries(Object.entries(tinyModelFiles()).filter(([, content]) => typeof content === "string")),
  );
  const chat = [
    { role: "user", content: "Hi" },
    { role: "assistant", content: "Yo" },
  ];
  const { tokens, weights } = createRenderer(defaultRendererName(model), model).supervisedExample(
    chat,
    "all_assistant_messages",
  );
  expect(model.tokenizer.decode(tokens.filter((_, i) => weights[i]))).toBe("Yo<|im_end|>");
});

it.each([
  [{}, /has no tokenizer.json/],
  [{ "tokenizer.json": "version https://git-lfs" }, /tokenizer.json cannot be read/],
  [
    { "tokenizer.json": toyTokenizerJson, "config.json": { hidden_size: "big" } },
    /config.json cannot be read.*hidden_size/s,
  ],
])("names the file at fault (%#)", async (files, message) => {
  await expect(load(files)).rejects.toMatchObject({
    code: "unsupported_model",
    message: expect.stringMatching(message),
  });
});

const rankFile = (...words) =>
  [...Array.from({ length: 256 }, (_, byte) => [byte]), ...words]
    .map((token, rank) => `${Buffer.from(token).toString("base64")} ${rank}\n`)
    .join("");
const kimiConfig = {
  tokenizer_class: "TikTokenTokenizer",
  eos_token: "[EOS]",
  added_tokens_decoder: { 260: { content: "[EOS]", special: true }, 262: { content: "<think>", special: false } },
};

it("reads Kimi's tiktoken.model, however an editor saved it", async () => {
  const ranks = rankFile("bc", "ab", "aB", "xyz");
  for (const file of [ranks, `\uFEFF${ranks.replaceAll("\n", "\r\n")}\r\n`]) {
    const { tokenizer, eosIds } = await load({ "tiktoken.model": file, "tokenizer_config.json": kimiConfig });
    expect(eosIds).toEqual([260]);
    // The lowest rank merges first, a capital starts a word, and a whole word needs no merges to reach it.
    expect(["abc", "aB", "xyz"].map((text) => tokenizer.encode(text))).toEqual([[97, 256], [97, 66], [259]]);
    expect(tokenizer.encode("<think><|reserved_token_261|>")).toEqual([262, 261]);
    expect(tokenizer.encodePlain("[EOS]")).toEqual([...Buffer.from("[EOS]")]);
    expect(tokenizer.decode(tokenizer.encode("汉字 é🙂[EOS]"))).toBe("汉字 é🙂[EOS]");
  }
});

it.each([
  ["version https://git-lfs.github.com/spec/v1\n", kimiConfig, /tiktoken.model cannot be read: line 1 /],
  ["", kimiConfig, /a token for every byte/],
  [rankFile(), {}, /Put Kimi's tokenizer_config.json beside it/],
])("says what is wrong with a tiktoken.model (%#)", async (ranks, config, message) => {
  await expect(load({ "tiktoken.model": ranks, "tokenizer_config.json": config })).rejects.toThrow(message);
});

it("lets an added token swallow the space beside it, and still keeps typed ones as text", async () => {
  const added_tokens = [{ id: 257, content: "<|end|>", special: true, rstrip: true }];
  const { tokenizer } = await load({ "tokenizer.json": { ...toyTokenizerJson, added_tokens } });
  expect(tokenizer.encode("<|end|> a")).toEqual([257, 97]);
  expect(tokenizer.encodePlain("<|end|> a")).toEqual([...Buffer.from("<|end|> a")]);
});
