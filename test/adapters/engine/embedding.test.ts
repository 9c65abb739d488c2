import { describe, expect, test } from "vitest";
import { hashEmbedder } from "../../../src/adapters/engine/embedding/hash-embedder.ts";
import { loadEncoder } from "../../../src/adapters/engine/embedding/load-encoder.ts";
import { LocalEmbedder } from "../../../src/adapters/engine/embedding/local-embedder.ts";
import { range } from "../../../src/domain/collections.ts";
import { unitVector } from "../../../src/domain/models/embedding-model.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { embedderContract } from "../../contract/embedder.ts";
import { countingModel } from "../../support/embedders.ts";

const folders = { fetch: async ({ source }) => ({ path: source }) };
const settings = engineSettingsSchema.parse({ threads: 1 });
const embed = async (folder, text) => (await loadEncoder({ folder, settings })).embed([text]);

describe("builtin/hash", () => embedderContract(() => hashEmbedder));
describe("an ONNX model", () =>
  embedderContract(() => new LocalEmbedder({ model: countingModel() }, folders, settings)));

test("a long text is cut to the model's limit, and keeps both special tokens", async () => {
  const folder = countingModel({ "sentence_bert_config.json": { max_seq_length: 5 } });
  expect(await embed(folder, "Cat cat DOG fish fish")).toEqual({
    vectors: [unitVector([0, 1, 1, 2, 1, 0])],
    tokens: 5,
  });
});

test("each word gets the mean of its own tokens, however many windows the text needs", async () => {
  const folder = countingModel({ "sentence_bert_config.json": { max_seq_length: 12 } });
  const rows = { cat: [0, 0, 0, 1, 0, 0], "dog,fish,": [0.5, 0, 0, 0, 0.25, 0.25], "": [0, 0, 0, 0, 0, 0] };
  const texts = range(30).map((length) =>
    range(length).map((index) => Object.keys(rows)[((index * length + 1) % 7) % 3]),
  );
  expect(await (await loadEncoder({ folder, settings })).embedWords(texts)).toEqual(
    texts.map((words) => ({ dims: [words.length, 6], data: Float32Array.from(words.flatMap((word) => rows[word])) })),
  );
});

test.each([{ pooling_mode_cls_token: true, pooling_mode_mean_tokens: false }, { pooling_mode: "cls" }])(
  "pools as %o says",
  async (pooling) => {
    const { vectors } = await embed(countingModel({ "1_Pooling/config.json": pooling }), "cat");
    expect([...vectors[0]]).toEqual([0, 1, 0, 0, 0, 0]);
  },
);

test.each([
  [{ "1_Pooling/config.json": { pooling_mode_max_tokens: true } }, /pooling \(max\)/],
  [{ "modules.json": [{ type: "sentence_transformers.models.Dense" }] }, /needs the module .*Dense/],
  [{ "tokenizer.json": Buffer.from("{") }, /tokenizer.json is missing or damaged/],
])("refuses a model that it would run wrongly: %#", async (files, reason) => {
  await expect(embed(countingModel(files), "cat")).rejects.toThrow(reason);
});

test("refuses a graph that names a file, even inside an attribute", async () => {
  const table = { floatData: [], dataLocation: 1, externalData: [{ key: "location", value: "table.bin" }] };
  await expect(embed(countingModel({}, table), "cat")).rejects.toThrow(/takes weights from other files/);
});
