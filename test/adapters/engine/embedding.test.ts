import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Encoder } from "../../../src/adapters/engine/embedding/encoder.ts";
import { readEncoderConfig } from "../../../src/adapters/engine/embedding/encoder-config.ts";
import { loadEncoderTokenizer } from "../../../src/adapters/engine/embedding/encoder-tokenizer.ts";
import { hashEmbedder } from "../../../src/adapters/engine/embedding/hash-embedder.ts";
import { loadEncoder } from "../../../src/adapters/engine/embedding/load-encoder.ts";
import { LocalEmbedder } from "../../../src/adapters/engine/embedding/local-embedder.ts";
import { dot } from "../../../src/domain/analysis/nd-array.ts";
import { range } from "../../../src/domain/collections.ts";
import { unitVector } from "../../../src/domain/models/embedding-model.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { embedderContract } from "../../../src/testing/contracts/embedder.ts";
import { countingModel, LONG_TEXT, randomEncoder } from "../../support/embedders.ts";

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

describe("a model in safetensors", () => {
  const load = (folder, precision) => loadEncoder({ folder, format: "safetensors", precision, settings });

  // Recorded from transformers by test/reference/embeddings, which also compares every other component.
  test.each([
    ["bert", [-0.1553588, 0.4239297, -0.0663775]],
    ["roberta", [-0.1572964, 0.4239048, -0.064031]],
    ["mpnet", [-0.3167675, 0.1842027, 0.0713676]],
  ])("%s gives the vector that transformers gives, for a text that fills its positions", async (type, expected) => {
    const { vectors } = await (await load(randomEncoder(type))).embed([LONG_TEXT]);
    expect([...vectors[0].subarray(0, 3)]).toEqual(expected.map((value) => expect.closeTo(value, 5)));
  });

  test.each([undefined, "int8"])(
    "with a precision of %s, a text's vector does not depend on its batch",
    async (precision) => {
      const folder = randomEncoder("mpnet");
      const [encoder, exact] = [await load(folder, precision), await load(folder)];
      const texts = range(200).map((start) =>
        LONG_TEXT.split(" ")
          .slice(start, start + 6 + (start % 2))
          .join(" "),
      );
      const { vectors } = await encoder.embed(texts);
      for (const index of [0, 77, 199]) {
        const [alone] = (await encoder.embed([texts[index]])).vectors;
        expect([...vectors[index]]).toEqual([...alone].map((value) => expect.closeTo(value, 5)));
        expect(dot(alone, (await exact.embed([texts[index]])).vectors[0])).toBeGreaterThan(0.999);
      }
    },
  );

  test("reads the weights of a model that was saved with a head, under TensorFlow's names", async () => {
    const rename = (name) => `bert.${name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")}`;
    const [renamed, plain] = [await load(randomEncoder("bert", { rename })), await load(randomEncoder("bert"))];
    expect(await renamed.embed(["cat dog"])).toEqual(await plain.embed(["cat dog"]));
  });

  test.each([
    [{ hidden_act: "relu" }, /hidden_act/],
    [{ position_embedding_type: "alibi" }, /position_embedding_type/],
    [{ num_hidden_layers: 3 }, /lack encoder.layer.2/],
    [{ intermediate_size: 8 }, /has shape/],
  ])("refuses the config %o", async (config, reason) => {
    await expect(load(randomEncoder("bert", { config }))).rejects.toThrow(reason);
  });
});

test("a cancelled call runs no further pass, and a short call does not wait for a long one", async () => {
  const controller = new AbortController();
  const lengths = [];
  const run = async (batch) => {
    if (lengths.push(batch[0].length) === 3) controller.abort(new Error("Enough."));
    return new Float32Array(batch.flat().length);
  };
  const folder = countingModel();
  const encoder = new Encoder(
    { takesBatches: true, run },
    loadEncoderTokenizer(folder, readEncoderConfig(folder)),
    "mean",
  );
  const long = encoder.embed(Array(20).fill("cat ".repeat(500)), controller.signal);
  await Promise.all([expect(long).rejects.toThrow("Enough."), encoder.embed(["cat"])]);
  expect(lengths.toSorted()).toEqual([3, 502, 502]);
});

test("an idle model's process is stopped, and the next call starts another", async () => {
  const hub = { fetch: vi.fn(folders.fetch) };
  const embedder = new LocalEmbedder({ model: countingModel() }, hub, settings);
  onTestFinished(() => embedder.close());
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  for (const [idleSeconds, starts] of [
    [0, 1],
    [299, 1],
    [299, 1],
    [300, 2],
  ]) {
    vi.advanceTimersByTime(idleSeconds * 1000);
    expect((await embedder.embedWords([["cat"]]))[0].dims).toEqual([1, 6]);
    expect(hub.fetch).toHaveBeenCalledTimes(starts);
  }
});
