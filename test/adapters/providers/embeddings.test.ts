import { describe, expect, onTestFinished, test } from "vitest";
import { openProviderEmbedder } from "../../../src/adapters/providers/providers.ts";
import { embedderContract } from "../../../src/testing/contracts/embedder.ts";
import { embeddingProvider } from "../../support/embedders.ts";

const KEY = "secret-key";

async function open(type) {
  const provider = await embeddingProvider();
  const settings = { type, base_url: provider.url, api_key_env: "MY_KEY" };
  const embedder = openProviderEmbedder(settings, { name: "acme", model: "e-1", env: { MY_KEY: KEY } });
  onTestFinished(() => embedder.close());
  return { provider, embedder };
}

describe.each([
  {
    type: "openai",
    call: { url: "/embeddings", headers: { authorization: `Bearer ${KEY}` }, body: { model: "e-1", input: ["cat"] } },
    none: { data: [] },
  },
  {
    type: "gemini",
    call: {
      url: "/v1beta/models/e-1:batchEmbedContents",
      headers: { "x-goog-api-key": KEY },
      body: { requests: [{ model: "models/e-1", content: { parts: [{ text: "cat" }] } }] },
    },
    none: { embeddings: [] },
  },
])("$type", ({ type, call, none }) => {
  embedderContract(async () => (await open(type)).embedder);

  test("speaks the provider's protocol, counts the vectors, and keeps the key out of errors", async () => {
    const { provider, embedder } = await open(type);
    provider.answers.push([200, none], [401, { error: { message: `Bad key ${KEY}` } }]);
    await expect(embedder.embed(["cat"])).rejects.toThrow('"acme" sent 0 vectors for 1 texts');
    await expect(embedder.embed(["cat"])).rejects.toThrow(/key in MY_KEY.*Bad key \[key\]/);
    expect(provider.calls[0]).toMatchObject(call);
  });
});
