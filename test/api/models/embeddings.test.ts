import OpenAI from "openai";
import { expect, test } from "vitest";
import { unitVector } from "../../../src/domain/models/embedding-model.ts";
import { countingModel, embeddingProvider } from "../../support/embedders.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

async function served(overrides) {
  const service = await serve({ overrides });
  return { ...service, openai: new OpenAI({ baseURL: `${service.url}/v1`, apiKey: "any", maxRetries: 0 }) };
}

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
    [{ model: "stranger/graph" }, 400, /config does not list/],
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
