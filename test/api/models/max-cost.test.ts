import { join } from "node:path";
import { expect, test } from "vitest";
import { times } from "../../support/calls.ts";
import { embeddingProvider } from "../../support/embedders.ts";
import { flakyProvider } from "../../support/flaky-provider.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const ASK = { type: "generate", model: "echo", prompt: "{{ word }}", as: "said", generation: { max_tokens: 100 } };
const NEAR = { type: "deduplicate", columns: ["word"], threshold: 0.99, embedder: "vectors" };

async function setUp() {
  const [chats, embeddings] = [await flakyProvider(() => 200), await embeddingProvider()];
  const config = {
    providers: {
      chats: { type: "openai", base_url: chats.url },
      vectors: { type: "openai", base_url: embeddings.url },
    },
    models: {
      // A chat reserves $0.10 and costs $0.02. A text to embed reserves about $0.004 and costs $0.001.
      echo: { provider: "chats", model: "big", price: { input: 0, output: 1000 } },
      vectors: { provider: "vectors", model: "small", price: { input: 100, output: 0 } },
    },
  };
  const api = await serve({
    configFile: join(scratchFolder({ "config.json": JSON.stringify(config) }), "config.json"),
  });
  async function run(rows: number, steps: object[], max_cost: number) {
    const source = { rows: times(rows, (row) => ({ word: `w${row}` })) };
    const ended = await api.run({ kind: "pipeline", source, steps, output: "words", max_cost });
    const { data } = await api.get(`/v1/usage?run_id=${ended.id}`);
    return { ...ended, spent: data.reduce((sum, { cost }) => sum + cost, 0) };
  }
  return { run, chats: chats.seen, embedded: () => embeddings.calls.flatMap(({ body }) => body.input).length };
}

const exceeded = (spent: number) => ({ error: { code: "budget_exceeded" }, spent: expect.closeTo(spent, 9) });

test("a pipeline stops at max_cost, and pays only for the rest under a higher one", async () => {
  const { run, chats } = await setUp();
  expect(await run(20, [ASK], 0.3)).toMatchObject(exceeded(0.22));
  expect(chats).toHaveLength(11);
  expect(await run(20, [ASK], 0.3)).toMatchObject({ result: { counts: { written: 20 } }, spent: expect.closeTo(0.18) });
  expect(chats).toHaveLength(20);
});

test("embeddings stop at max_cost, and share it with the run's chats", async () => {
  const { run, embedded } = await setUp();
  // Each batch of 32 reserves $0.12, so the tenth cannot go.
  expect(await run(640, [NEAR], 0.4)).toMatchObject(exceeded(0.288));
  expect(embedded()).toBe(288);

  // Either step fits by itself.
  expect(await run(64, [ASK, NEAR], 1.38)).toMatchObject(exceeded(1.28));
  expect(embedded()).toBe(288);
  expect(await run(64, [ASK, NEAR], 1.38)).toMatchObject({ status: "succeeded", spent: expect.closeTo(0.064, 9) });
});
