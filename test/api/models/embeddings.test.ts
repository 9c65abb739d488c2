import { readFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { HuggingFaceHub } from "../../../src/adapters/hub/hugging-face-hub.ts";
import { Embeddings } from "../../../src/app/models/embeddings.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { unitVector } from "../../../src/domain/models/embedding-model.ts";
import { REPO, standInHub } from "../../adapters/hub/stand-in-hub.ts";
import { countingModel, embeddingProvider, randomEncoder } from "../../support/embedders.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

async function served(overrides) {
  const service = await serve({ overrides });
  return { ...service, openai: new OpenAI({ baseURL: `${service.url}/v1`, apiKey: "any", maxRetries: 0 }) };
}

/** The service's `Embeddings`, with a Hub whose one repository holds these files. */
async function withHub(files, overrides = []) {
  const remote = await standInHub(files);
  const home = scratchFolder();
  const hub = new HuggingFaceHub({ HF_HOME: home, HF_ENDPOINT: remote.url }, { folder: home, models: {} });
  let container;
  const service = await serve({
    overrides,
    rebind(bound) {
      container = bound;
      container.rebind(TOKENS.hub).toConstantValue(hub);
    },
  });
  return { ...service, remote, embeddings: container.get(Embeddings) };
}

const filesOf = (folder, ...names) => Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))]));
const encoderFiles = () => filesOf(randomEncoder("mpnet"), "config.json", "tokenizer.json", "model.safetensors");
const bytesOf = ({ data }) => Buffer.from(data.buffer);
/** A real graph would be binary. This one fails if it is ever loaded. */
const GRAPH = { "onnx/model.onnx": "not a graph" };

test("any Hub id runs from its safetensors, which the first call downloads, and never from its graph", async () => {
  const { embeddings, remote, get } = await withHub({ ...encoderFiles(), ...GRAPH });
  const pinned = await embeddings.pin(REPO);
  expect(pinned).toMatchObject({ model: REPO, revision: remote.commit, format: "safetensors" });
  expect(remote.requests.filter(({ at }) => at === "cdn")).toEqual([]);

  const downloaded = new Set();
  const { vectors } = await embeddings.embed(pinned, ["cat dog", "fish"], {
    onDownload: ({ file }) => downloaded.add(file),
  });
  expect([[...downloaded], vectors.map(({ length }) => length)]).toEqual([["model.safetensors"], [32, 32]]);
  expect((await get("/v1/usage")).data[0].mean_latency_ms).toBeGreaterThan(0);

  await expect(embeddings.embed({ ...pinned, format: undefined }, ["cat"])).rejects.toThrow(/config does not list/);
  await expect(embeddings.embed({ ...pinned, model: randomEncoder("bert") }, ["cat"])).rejects.toThrow(/not list/);
});

test("a model in the config is pinned to its graph if it has one, and otherwise to its safetensors", async () => {
  const entries = [`models.both.model=${REPO}`, `models.weights.model=${randomEncoder("bert")}`];
  const { embeddings, remote } = await withHub({ ...encoderFiles(), ...GRAPH }, entries);
  const pin = (name) => embeddings.pin(name, { precision: "int8" });
  expect(await pin("both")).toEqual({ name: "both", provider: "local", model: REPO, revision: remote.commit });
  expect(await pin("weights")).toMatchObject({ format: "safetensors", precision: "int8" });
  expect(await embeddings.pin("weights")).not.toHaveProperty("precision");
});

test.each([
  [{ "config.json": '{"model_type": "bert"}', ...GRAPH }, /has no model.safetensors.*listed under `models`/],
  [{ "config.json": '{"model_type": "llama"}', "model.safetensors": "" }, /is a chat model, or .*\(llama\)/],
])("a Hub id that cannot embed is refused when it is pinned: %#", async (files, reason) => {
  await expect((await withHub(files)).embeddings.pin(REPO)).rejects.toThrow(reason);
});

test("words keep their order over several batches, and a provider cannot embed them", async () => {
  const { embeddings } = await withHub({}, ["providers.acme.type=openai"]);
  const hash = await embeddings.pin("builtin/hash");
  const texts = Array.from({ length: 150 }, (_, text) => Array.from({ length: text % 4 }, (_, at) => `w${text}x${at}`));
  const matrices = await embeddings.embedWords(hash, texts);
  expect(matrices.map(({ dims }) => dims)).toEqual(texts.map(({ length }) => [length, 256]));
  const { vectors } = await embeddings.embed(hash, texts.flat());
  expect(Buffer.concat(matrices.map(bytesOf)).equals(Buffer.concat(vectors.map((data) => bytesOf({ data }))))).toBe(
    true,
  );

  await expect(embeddings.embedWords(await embeddings.pin("acme:e-1"), texts)).rejects.toThrow(/only whole texts/);
});

test("OpenAI's client gets the same vectors from a folder's model as base64 and as floats", async () => {
  const { openai } = await served([`models.mine.model=${countingModel()}`]);
  const answer = await openai.embeddings.create({ model: "mine", input: "cat dog" });
  expect(answer).toEqual({
    object: "list",
    model: "mine",
    data: [{ object: "embedding", index: 0, embedding: [...unitVector([0, 1, 1, 1, 1, 0])] }],
    usage: { prompt_tokens: 4, total_tokens: 4 },
  });
  expect(await openai.embeddings.create({ model: "mine", input: ["cat dog"], encoding_format: "float" })).toEqual(
    answer,
  );

  const chat = openai.chat.completions.create({ model: "mine", messages: [{ role: "user", content: "Hi" }] });
  await expect(chat).rejects.toThrow(/is an embedding model/);
});

test("a provider's texts go in batches, are retried, keep their order and are priced", async () => {
  const provider = await embeddingProvider();
  provider.answers.push([429, { error: { message: "Slow down." } }]);
  const { openai, get } = await served([
    `providers.acme={type: openai, base_url: "${provider.url}"}`,
    "models.paid={provider: acme, model: e-1, price: {input: 1000, output: 0}}",
    "calls.retry.initial_seconds=0.001",
  ]);
  const input = Array.from({ length: 70 }, (_, count) => "cat ".repeat(count));
  const { data, usage } = await openai.embeddings.create({ model: "paid", input });
  expect(data.map(({ embedding }) => Math.round(embedding[3] / embedding[0] / 10))).toEqual([...input.keys()]);
  expect(usage.total_tokens).toBe(700);
  expect((await get("/v1/usage")).data).toMatchObject([{ model: "paid", calls: 3, failed_calls: 1, cost: 0.7 }]);
});

test("says what is wrong, in OpenAI's shape", async () => {
  const { post } = await served([`models.chatty.model=${scratchFolder()}`, "providers.claude.type=claude_cli"]);
  for (const [body, status, message] of [
    [{ model: "builtin/tiny" }, 400, /is a chat model/],
    [{ model: "chatty" }, 400, /has no onnx\/model.onnx/],
    [{ model: "claude:opus" }, 400, /has no embeddings/],
    [{ model: countingModel() }, 404, /There is no model/],
    [{ input: [1, 2] }, 400, /Token ids are not taken/],
    [{ input: [] }, 400, /input/],
    [{ dimensions: 8 }, 400, /gives 256 dimensions/],
  ]) {
    const answer = await post("/v1/embeddings", { model: "builtin/hash", input: "cat", ...body });
    expect(answer).toMatchObject({ status, body: { error: { message: expect.stringMatching(message) } } });
  }
  const chat = await post("/v1/chat/completions", {
    model: "builtin/hash",
    messages: [{ role: "user", content: "Hi" }],
  });
  expect(chat.body.error.message).toMatch(/is an embedding model/);
});
