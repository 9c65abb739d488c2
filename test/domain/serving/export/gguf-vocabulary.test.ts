import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ggufHeader } from "../../../../src/domain/serving/export/gguf/header.ts";
import { ggufVocabulary } from "../../../../src/domain/serving/export/gguf/vocabulary.ts";
import { readGguf } from "../../../support/gguf.ts";
import { scratchFolder } from "../../../support/scratch-folder.ts";

const BYTES = { type: "ByteLevel", add_prefix_space: false };
const SPACES = { type: "Replace", pattern: { String: " " }, content: "▁" };
const MODEL = { type: "BPE", vocab: { a: 0, b: 1, ab: 2 }, merges: [["a", "b"]] };

function converted(json, settings = {}) {
  const bytes = Buffer.from(JSON.stringify({ pre_tokenizer: BYTES, ...json, model: { ...MODEL, ...json.model } }));
  const path = join(scratchFolder(), "vocabulary.gguf");
  writeFileSync(
    path,
    Buffer.concat(ggufHeader([ggufVocabulary({ architecture: "llama", size: 6, ...settings }, bytes)], [])),
  );
  return Object.fromEntries(
    Object.entries(readGguf(path).metadata).map(([key, value]) => [key.split(".").at(-1), value]),
  );
}

test("a byte-level vocabulary is padded or cut to the model's, and has its pre-tokenizer's name", () => {
  const added_tokens = [
    { id: 3, content: "<|end|>", special: true },
    { id: 4, content: "<think>" },
    { id: 6, content: "<image>", special: true },
  ];
  const pre_tokenizer = { type: "Sequence", pretokenizers: [{ type: "Digits", individual_digits: true }, BYTES] };
  expect(converted({ added_tokens, pre_tokenizer })).toMatchObject({
    model: "gpt2",
    pre: "smollm",
    tokens: ["a", "b", "ab", "<|end|>", "<think>", "[PAD5]"],
    token_type: [1, 1, 1, 3, 4, 5],
    merges: ["a b"],
  });
  const changes = { rules: { pre_tokenizer: BYTES }, model: {}, addedTokens: [] };
  expect(converted({ pre_tokenizer }, { changes }).pre).toBe("gpt-2");
});

test("a SentencePiece vocabulary gets scores in the order of its merges", () => {
  const vocab = { "<0x0A>": 0, "▁": 1, a: 2, "▁a": 3, "▁▁": 4, aa: 5 };
  const json = {
    normalizer: SPACES,
    pre_tokenizer: null,
    added_tokens: [{ id: 4, content: "▁▁" }],
    model: { vocab, merges: ["a a", "▁ ▁", "▁ a"], byte_fallback: true },
  };
  expect(converted(json)).toMatchObject({
    model: "llama",
    scores: [-3, -3, -3, -2, -1, -0],
    token_type: [6, 1, 1, 1, 1, 1],
    add_space_prefix: false,
  });
  expect(converted(json, { architecture: "gemma4" })).toMatchObject({ model: "gemma4", merges: json.model.merges });
});

test("ignore_merges may differ from llama.cpp's only if that changes no word", () => {
  expect(converted({ model: { ignore_merges: true } }).pre).toBe("gpt-2");
  expect(() => converted({ model: { ignore_merges: true, vocab: { ...MODEL.vocab, ba: 3 } } })).toThrow(
    "tokenizer's rules",
  );
});

test.each([
  { normalizer: { type: "Lowercase" } },
  { pre_tokenizer: { ...BYTES, add_prefix_space: true } },
  { pre_tokenizer: { ...BYTES, use_regex: false } },
  {
    pre_tokenizer: {
      type: "Sequence",
      pretokenizers: [{ type: "Split", pattern: { Regex: "\\w+" }, behavior: "Isolated" }, BYTES],
    },
  },
  { pre_tokenizer: { type: "Metaspace", replacement: "▁", split: true }, model: { byte_fallback: true } },
  { normalizer: SPACES, pre_tokenizer: null },
  { model: { type: "Unigram" } },
])("a tokenizer that llama.cpp lacks is refused: %j", (json) => {
  expect(() => converted(json)).toThrow(/^Cannot export this checkpoint as GGUF: its tokenizer/);
});
