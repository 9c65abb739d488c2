import { describe, expect, test } from "vitest";
import { loadEncoder } from "../../../src/adapters/engine/embedding/encoder.ts";
import { hashEmbedder } from "../../../src/adapters/engine/embedding/hash-embedder.ts";
import { OnnxEmbedder } from "../../../src/adapters/engine/embedding/onnx-embedder.ts";
import { unitVector } from "../../../src/domain/models/embedding-model.ts";
import { embedderContract } from "../../contract/embedder.ts";
import { countingModel } from "../../support/embedders.ts";

const folders = { fetch: async ({ source }) => ({ path: source }) };
const embed = async (folder, text) => (await loadEncoder(folder, 1))([text]);

describe("builtin/hash", () => embedderContract(() => hashEmbedder));
describe("an ONNX model", () => embedderContract(() => new OnnxEmbedder({ source: countingModel() }, folders, 1)));

test("a long text is cut to the model's limit, and keeps both special tokens", async () => {
  const folder = countingModel({ "sentence_bert_config.json": { max_seq_length: 5 } });
  expect(await embed(folder, "Cat cat DOG fish fish")).toEqual({
    vectors: [unitVector([0, 1, 1, 2, 1, 0])],
    tokens: 5,
  });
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
