import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { processPool } from "../../src/app/composition/container.ts";
import { collect } from "../../src/domain/page.ts";
import { startService, textOf } from "../../src/index.ts";
import { mockBackend, mockProvider, mockVectorStore } from "../../src/testing/index.ts";
import { scratchFolder } from "../support/scratch-folder.ts";

const TICKETS = [
  { text: "Charged twice", team: "billing" },
  { text: "Where is my parcel?", team: "shipping" },
];
const ROWS = { dataset: "tickets", columns: { input: "text", target: "team" } };
const EVAL = { kind: "eval", model: "fake:any", ...ROWS };
const SFT = { kind: "sft", base_model: "builtin/tiny", ...ROWS, epochs: 6 };
const HELLO = { model: "fake:any", messages: [{ role: "user", content: "Hello" }] };

async function start(options = {}, files?) {
  const project = scratchFolder(files && { "tunesmith.yaml": {}, ...files });
  const dataDir = options.dataDir ?? join(project, "data");
  const configFile = files && join(project, "tunesmith.yaml");
  // The tests' shared pool is already warm.
  const service = await startService({ configFile, ...options, dataDir, ports: { processPool, ...options.ports } });
  onTestFinished(service.close);
  const { client } = service;
  await client.addDataset({ name: "tickets", content: TICKETS });
  const run = async (spec) => client.wait((await client.startRun(spec)).id);
  return { ...service, project, dataDir, run };
}

test("two services keep apart, and closing one ends its waits and frees its folder", async () => {
  const hanging = { chat: () => new Promise(() => {}) };
  const [one, two] = await Promise.all(
    [hanging, mockProvider("billing")].map((fake) => start({ providers: { fake } })),
  );
  const waiting = one.client.wait((await one.client.startRun(EVAL)).id).catch((error) => error.code);
  await expect(startService({ dataDir: one.dataDir })).rejects.toMatchObject({ code: "conflict" });
  await Promise.all([one.close(), one.close()]);
  expect(await waiting).toBe("not_ready");
  expect(await two.run(EVAL)).toMatchObject({ id: "v001", result: { scores: { exact: { mean: 0.5 } } } });

  const again = await start({ dataDir: one.dataDir, providers: { fake: mockProvider("legal") } });
  expect((await again.client.wait("v001")).result.scores.exact).toMatchObject({ mean: 0, n: 2 });
});

test("another program on the machine needs the service's key", async () => {
  const { url, apiKey } = await start();
  expect((await fetch(`${url}/v1/datasets`)).status).toBe(401);
  expect((await fetch(`${url}/v1/datasets`, { headers: { authorization: `Bearer ${apiKey}` } })).status).toBe(200);
});

test("mocks replace the back end, a provider of the config's and the vector store, and a tracker gets the steps", async () => {
  const [local, vectorStore, steps] = [mockBackend(), mockVectorStore(), []];
  const tracker = { open: async () => ({ nextStep: 0, log: async (more) => void steps.push(...more) }) };
  const { client, run, close } = await start(
    { providers: { local, fake: mockProvider("billing") }, trackers: { tracker }, ports: { vectorStore } },
    { "tunesmith.yaml": { providers: { fake: { type: "anthropic" } }, server: { port: 1 } } },
  );
  const { result } = await run(SFT);
  expect(local.batches).toHaveLength(result.steps);
  expect((await run({ ...EVAL, model: result.model })).result.scores.exact.mean).toBe(1);
  expect(TICKETS.map(({ team }) => team)).toContain(
    (await client.chat({ ...HELLO, model: result.model, temperature: 0 })).text,
  );
  expect((await client.chat(HELLO)).text).toBe("billing");
  await client.createCollection({ name: "notes", embedder: "builtin/hash" });
  expect(await vectorStore.names()).toEqual(["notes"]);
  await close();
  expect(steps.filter((step) => "train_mean_nll" in step)).toHaveLength(result.steps);
});

test("an artifact store that replaces the folder gets the run's metrics", async () => {
  const files = new Map();
  const artifacts = { write: async (key, content) => void files.set(key, content), async *list() {} };
  const { run, close } = await start({ providers: { local: mockBackend() }, ports: { artifacts } });
  const { result } = await run(SFT);
  await close();
  expect(files.get("runs/e001/metrics.jsonl").trim().split("\n")).toHaveLength(result.steps);
});

test("a provider's 429 is retried, and its other errors fail the run, with its key hidden", async () => {
  let calls = 0;
  const fake = mockProvider((_, { model }) => {
    if (model === "broken") throw new Error("Bad key sk-12345");
    if (model === "silent") return undefined;
    if (calls++ === 0) throw Object.assign(new Error("Slow down"), { status: 429 });
    return { text: "billing", usage: { inputTokens: 3, outputTokens: 1 } };
  });
  const config = {
    calls: { retry: { initial_seconds: 0.001 } },
    providers: { fake: { type: "custom", api_key_env: "MINE" } },
  };
  const { run } = await start({ providers: { fake }, config, env: { MINE: "sk-12345" } });
  expect((await run(EVAL)).result).toMatchObject({ counts: { scored: 2 }, usage: { input_tokens: 6 } });
  await expect(run({ ...EVAL, model: "fake:broken" })).rejects.toMatchObject({
    code: "provider_failed",
    message: 'Run v002 failed: The provider "fake" failed: Bad key [key]',
  });
  await expect(run({ ...EVAL, model: "fake:silent" })).rejects.toThrow("expected a text, or an object");
});

test("waiting for a cancelled run rejects", async () => {
  const { client } = await start({ providers: { fake: { chat: () => new Promise(() => {}) } } });
  const { id } = await client.startRun(EVAL);
  await client.cancelRun(id);
  await expect(client.wait(id)).rejects.toMatchObject({ code: "conflict", message: "Run v001 was cancelled." });
});

test("middleware changes requests and replies, and a stream shows only what it let through", async () => {
  const fake = {
    chat({ messages }, { onDelta }) {
      const text = `secret ${messages.map(textOf).join("+")}`;
      onDelta?.({ type: "text", text });
      return text;
    },
  };
  const redact = { chat: async (request, next) => (await next(request)).text.replace("secret", "***") };
  const prefix = {
    chat: (request, next, { onDelta }) =>
      next({ ...request, messages: [{ role: "system", content: "Hi" }, ...request.messages] }, { onDelta }),
  };
  const { client } = await start({ providers: { fake }, middleware: [redact, prefix] });
  expect((await client.chat(HELLO)).text).toBe("*** Hi+Hello");
});

test("rows that JSON cannot hold are refused by number", async () => {
  const { client } = await start();
  const add = (row) => client.addDataset({ name: "odd", content: [{ n: 1 }, row] });
  await expect(add({ n: Number.NaN })).rejects.toThrow("Row 2: n is NaN");
  await expect(add({ n: new Set([1]) })).rejects.toThrow("Row 2: n is a Set");
  await expect(add("text")).rejects.toThrow(/line 2/i);
  await add({ n: 2, text: "a\nb 🦊" });
  expect((await collect(client.datasetRows("odd"))).map(({ values }) => values)).toEqual([
    { n: 1 },
    { n: 2, text: "a\nb 🦊" },
  ]);
});

test.each([
  [{ datadir: "x" }, 'Did you mean "dataDir"?'],
  [{ config: "tunesmith.yaml" }, "A file goes in configFile"],
  [{ config: { run: {} } }, 'Did you mean "runs"?'],
  [{ ports: { vectorstore: {} } }, 'Did you mean "vectorStore"?'],
  [{ providers: { fake: { complete() {} } } }, "providers.fake: this lacks chat()"],
  [{ scorers: { mine: 1 } }, "scorers.mine"],
])("%j is refused", async (options, message) => {
  await expect(start(options)).rejects.toMatchObject({
    code: "invalid_config",
    message: expect.stringContaining(message),
  });
});

describe("modules that the config names", () => {
  test("are a provider, a middleware, a tracker and a vector store, and are closed with the service", async () => {
    const [seen, store] = [[], mockVectorStore()];
    globalThis.fromTest = { seen, store };
    onTestFinished(() => void delete globalThis.fromTest);
    const { client, run, close } = await start(
      { env: { MINE: "ing" } },
      {
        "tunesmith.yaml": {
          providers: { fake: { type: "custom", module: "fake.ts", options: { start: "BILL" }, api_key_env: "MINE" } },
          calls: { custom_middleware: [{ module: "lower.mjs" }] },
          trackers: [{ type: "custom", module: "tracker.cjs" }],
          vectors: { type: "custom", module: "vectors.ts" },
        },
        "fake.ts":
          'export default async ({ options, apiKey }) => ({ chat: () => options.start + apiKey, close: () => fromTest.seen.push("closed") });',
        "lower.mjs": "export default { chat: async (request, next) => (await next(request)).text.toLowerCase() };",
        "tracker.cjs":
          "module.exports = { open: async (run) => ({ nextStep: 0, log() {}, end: () => fromTest.seen.push(run.id) }) };",
        "vectors.ts": "export default fromTest.store;",
      },
    );
    await client.createCollection({ name: "notes", embedder: "builtin/hash" });
    expect(await store.names()).toEqual(["notes"]);
    const { id } = await run(EVAL);
    expect((await collect(client.samples(id))).map(({ output }) => output)).toEqual(["billing", "billing"]);
    await close();
    expect(seen).toEqual(["v001", "closed"]);
  });

  test.each([
    [undefined, "cannot be loaded: Cannot read mine.ts: there is no such file."],
    ["export default {", "cannot be loaded: mine.ts:1:"],
    ["export const chat = () => 'Hi';", "has no default export."],
    ["export default () => { throw new Error('No licence') };", "exports a function that threw: No licence."],
    ["export default { openTrainer() {} };", "gives a value that lacks chat(). For a back end, set `trains: true`."],
  ])("%s is refused, with the file and what it must export", async (source, problem) => {
    const config = { providers: { mine: { type: "custom", module: "mine.ts" } } };
    const { code, message } = await start({ config }, source ? { "mine.ts": source } : {}).catch((error) => error);
    expect(code).toBe("invalid_config");
    expect(message).toMatch(
      /^providers\.mine: \S+mine\.ts .* It must `export default` a chat provider, which is an object with chat\(\)/,
    );
    expect(message).toContain(problem);
  });
});

describe("a function in scorers/", () => {
  const LENGTH = "export default { min: -100, max: 0, pass: -7, score: ({ output }) => -output.length };";

  test("is a scorer and a reward by name, with its own range, and is pinned", async () => {
    const { client, run, project } = await start(
      { providers: { local: mockBackend(), fake: mockProvider("billing") }, scorers: { given: () => true } },
      { "scorers/short.ts": LENGTH },
    );
    const { id, spec, result } = await run({ ...EVAL, scorers: ["short", "given"] });
    expect(result).toMatchObject({
      scores: { short: { mean: -7 }, given: { mean: 1 } },
      outcomes: { short: { right: 2 } },
    });

    const rewards = [{ type: "custom", name: "short", weight: 2 }, "given"];
    const grpo = await run({ ...SFT, kind: "grpo", epochs: 1, group_size: 2, generation: { max_tokens: 8 }, rewards });
    expect(grpo.spec.rewards[0]).toEqual({ ...spec.scorers[0], weight: 2 });
    const rollouts = await collect(client.rollouts(grpo.id, 0));
    expect(rollouts.map(({ reward }) => reward)).toEqual(
      rollouts.map(({ messages }) => 1 - 2 * textOf(messages.at(-1)).length),
    );
    expect(rollouts).toHaveLength(4);

    writeFileSync(join(project, "scorers/short.ts"), LENGTH.replace("-output.length", "-1"));
    await expect(client.startRun(spec)).rejects.toThrow("scorers/short.ts has changed since the spec pinned it");
    expect((await client.wait((await client.regrade(id)).id)).result.scores.short.mean).toBe(-1);
  });

  test("is refused at submission if it is misspelt or exports no function", async () => {
    const { client } = await start(
      { providers: { fake: mockProvider("") } },
      { "scorers/short.ts": LENGTH, "scorers/odd.ts": "export default 3;" },
    );
    const submit = (name) => client.startRun({ ...EVAL, scorers: [name] });
    await expect(submit("shrot")).rejects.toThrow('scorers[0]: there is no scorer "shrot". Did you mean "short"?');
    await expect(client.startRun({ ...SFT, kind: "grpo", rewards: ["exact", "inverse_los"] })).rejects.toThrow(
      'rewards[1]: there is no scorer "inverse_los". Did you mean "inverse_loss"?',
    );
    await expect(submit("odd")).rejects.toThrow("scorers/odd.ts: it must `export default` a function.");
    await expect(submit("../short")).rejects.toMatchObject({ code: "invalid_spec" });
  });
});
