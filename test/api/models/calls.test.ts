import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { expect, it, vi } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { times } from "../../support/calls.ts";
import { type Fate, flakyProvider } from "../../support/flaky-provider.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const KEY = "sk-made-up-for-this-test";
const ROWS = 20;

/** A call reserves $0.10 for its 100 tokens, and costs $0.02. */
const spec = {
  kind: "eval",
  model: "echo",
  dataset: "words",
  columns: { input: "word", target: "same" },
  generation: { max_tokens: 100 },
};

async function setUp(decide: (prompt: string) => Fate) {
  const provider = await flakyProvider(decide);
  const project = scratchFolder();
  const configFile = join(project, "tunesmith.yaml");
  const config = {
    providers: {
      cloud: { type: "openai", base_url: provider.url, api_key_env: "CLOUD_KEY", limits: { concurrency: 4 } },
    },
    models: {
      echo: { provider: "cloud", model: "big", price: { input: 0, output: 1000 } },
      unpriced: { provider: "cloud", model: "small" },
    },
    calls: { retry: { attempts: 2, initial_seconds: 0.001 } },
  };
  writeFileSync(configFile, JSON.stringify(config));
  writeFileSync(join(project, ".env"), `CLOUD_KEY=${KEY}\n`);
  const log: string[] = [];
  const logger = pino({ level: "trace" }, { write: (line) => log.push(line) });
  const start = (dataDir?: string) =>
    serve({ configFile, dataDir, rebind: (container) => container.rebind(TOKENS.logger).toConstantValue(logger) });
  const api = await start();
  await api.upload("words", ["word,same", ...times(ROWS, (row) => `w${row},w${row}`)].join("\n"));
  return { ...provider, api, log, start };
}

it("fails at once on a 401, naming the key's variable", async () => {
  const { api, seen } = await setUp(() => 401);
  const { status, error } = await api.run({ ...spec, concurrency: 1 });
  expect({ status, seen }).toEqual({ status: "failed", seen: [401] });
  expect(error.message).toContain("CLOUD_KEY");
});

it("hangs up on the calls in flight when a run is cancelled, and sends none of those that wait", async () => {
  const { api, seen, hanging } = await setUp(() => "hang");
  const { id } = (await api.post("/v1/runs", spec)).body;
  await vi.waitUntil(() => hanging.size === 4, 10_000);
  await api.post(`/v1/runs/${id}/cancel`, {});
  expect((await api.finished(id)).status).toBe("cancelled");
  await vi.waitUntil(() => hanging.size === 0, 10_000);
  expect(seen).toHaveLength(4);
});

it("keeps the key out of logs, errors and the data folder, though the provider quotes it", async () => {
  const fates: Record<string, Fate> = { w3: 500, w4: "reset", locked: 401 };
  const { api, log } = await setUp((prompt) => fates[prompt] ?? 200);
  await api.upload("locked", "word,same\nlocked,locked");
  const partly = await api.run(spec);
  const answers = JSON.stringify([
    partly,
    await api.list(partly.id, "samples"),
    await api.run({ ...spec, dataset: "locked" }),
    await api.post("/v1/chat/completions", { model: "echo", messages: [{ role: "user", content: "locked" }] }),
    await api.get("/v1/models"),
  ]);
  await api.close();
  const stored = readdirSync(api.dataDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((file) => readFileSync(join(file.parentPath, file.name), "latin1"));

  for (const text of [answers, log.join(), stored.join()]) {
    expect(text).toContain("No luck for Bearer [key]");
    expect(text).not.toContain(KEY);
  }
});

it("stops at max_cost, stays stopped after a restart, and pays only for the rest under a higher cap", async () => {
  const { api, seen, start } = await setUp(() => 200);
  const capped = await api.run({ ...spec, max_cost: 0.3 });
  expect(capped.error.code).toBe("budget_exceeded");
  expect(await api.list(capped.id, "samples")).toHaveLength(11);
  await api.close();

  const again = await start(api.dataDir);
  expect((await again.post(`/v1/runs/${capped.id}/resume`, {})).status).toBeLessThan(300);
  expect((await again.finished(capped.id)).error.code).toBe("budget_exceeded");
  expect(seen).toHaveLength(11);

  const whole = await again.run({ ...spec, max_cost: 1, cache: true });
  expect(whole.result.scores.exact).toMatchObject({ mean: 1, n: ROWS });
  expect((await again.get("/v1/usage?model=echo")).data).toMatchObject([
    { run_id: whole.id, calls: 9, cached_calls: 11, cost: 0.18 },
    { run_id: capped.id, calls: 11, input_tokens: 110, output_tokens: 220, cost: 0.22 },
  ]);
});

it("shows an unknown price as null, and refuses to cap it", async () => {
  const { api } = await setUp(() => 200);
  const refused = await api.post("/v1/runs", { ...spec, model: "unpriced", max_cost: 1 });
  expect(refused).toMatchObject({ status: 422, body: { detail: expect.stringContaining("price of unpriced") } });

  const chat = { model: "unpriced", messages: [{ role: "user", content: "Hello" }] };
  await api.post("/v1/chat/completions", chat);
  await api.post("/v1/chat/completions", chat);
  expect((await api.get("/v1/usage")).data).toMatchObject([{ run_id: null, calls: 2, cached_calls: 0, cost: null }]);
  expect((await api.get("/v1/usage?run_id=v001")).data).toEqual([]);
});
