import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { flakyProvider } from "../../support/flaky-provider.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve, serveApart } from "../../support/service.ts";
import { bookings, jsonl, QUICK_TUNE, tickets } from "../../support/tuning.ts";

/** A service with the model `big`, which replies as `answer` says and costs a cent a reply at most. */
async function withRival(answer, options = {}) {
  const requests = [];
  const provider = await fakeProvider("openai", (body) => {
    requests.push(body.messages);
    return answer(body.messages.at(-1).content);
  });
  const models = { big: { provider: "host", model: "m", max_tokens: 10, price: { input: 0, output: 1000 } } };
  const api = await serve({ configFile: configFile({ providers: { host: provider.settings }, models }), ...options });
  return { ...api, requests };
}

test("no test row reaches training, a prompt's examples, the schema or the choice of the winner", async () => {
  const train = bookings(60);
  const answers = new Map(train.map(({ text, fields }) => [text, JSON.stringify(fields)]));
  const api = await withRival((question) => answers.get(question) ?? "{}");
  const own = bookings(20, 1).map(({ text, fields }) => ({ text: `${text} ZQZ`, fields: { ...fields, ZQZ: "ZQZ" } }));
  // The training file also has a test row's question, in other letter case.
  await api.upload("rows", jsonl([...train, { ...own[0], text: own[0].text.toUpperCase() }]));
  await api.upload("test", jsonl(own));
  await api.upload("other", jsonl([own[0], ...bookings(19, 2)]));
  const spec = { ...QUICK_TUNE, candidates: ["nearest", "prompted", "lora"], rivals: ["big"] };
  const { result } = await api.run({ ...spec, test_dataset: "test" });
  expect(result.candidates.filter(({ model }) => model)).toHaveLength(4);

  const marker = /zqz/i;
  const asked = api.requests.filter((messages) => marker.test(messages.at(-1).content));
  expect(asked).toHaveLength(own.length);
  expect(asked[0].length).toBeGreaterThan(10);
  for (const messages of api.requests) expect(JSON.stringify(messages.slice(0, -1))).not.toMatch(marker);
  expect(JSON.stringify(await api.list("t001", "samples"))).not.toMatch(marker);
  const trainedOn = (await api.get("/v1/runs?kind=sft")).data.map((run) => run.spec.dataset);
  expect(new Set(trainedOn)).toEqual(new Set([result.datasets.train]));
  for (const part of ["train", "validation"]) {
    expect(JSON.stringify(await api.get(`/v1/datasets/t001-${part}/rows?limit=1000`))).not.toMatch(marker);
  }
  const files = readdirSync(api.dataDir, { recursive: true }).filter((path) => /t001.*predictor\.json$/.test(path));
  expect(files).not.toEqual([]);
  for (const path of files) expect(readFileSync(join(api.dataDir, path), "utf8")).not.toMatch(marker);

  const choice = ({ winner, candidates }) => [
    winner,
    ...candidates.filter(({ name }) => name === "nearest" || name === "big").map(({ validation }) => validation),
  ];
  const other = await api.run({ ...spec, candidates: ["nearest"], test_dataset: "other" });
  expect(choice(other.result)).toEqual(choice(result));
});

test("a rival that wins says that training did not help, and stays under max_cost", async () => {
  const rows = tickets(200, 0, 0.7);
  const teams = new Map(rows.map(({ text, team }) => [text, team]));
  const api = await withRival((question) => `It is ${teams.get(question)}.`);
  await api.upload("rows", jsonl(rows));
  const { result } = await api.run({ ...QUICK_TUNE, rivals: ["big"], max_cost: 1 });
  expect(result).toMatchObject({ winner: "big", test: { mean: 1 }, baseline: { name: "big", delta: 0 } });
  expect(result.conclusion[1]).toMatch(/^Training did not help/);

  const perReply = result.candidates.at(-1).cost_per_1000 / 1000;
  const before = api.requests.length;
  const poor = await api.run({ ...QUICK_TUNE, rivals: ["big"], max_cost: 20 * perReply });
  expect(poor.error).toBeNull();
  expect(api.requests.length - before).toBeGreaterThan(0);
  expect(api.requests.length - before).toBeLessThanOrEqual(20);
});

test("a slow candidate is stopped in time, and later ones are skipped", async () => {
  const clock = new ManualClock();
  const rebind = (container) => container.rebind(TOKENS.clock).toConstantValue(clock);
  const slowly = () => {
    clock.advance(4000);
    return "bug";
  };
  const api = await withRival(slowly, { rebind });
  await api.upload("rows", jsonl(tickets(300)));
  const { result } = await api.run({ ...QUICK_TUNE, rivals: ["big"], minutes: 1 });
  expect(api.requests).toHaveLength(2);
  expect(result).toMatchObject({ seconds: 8, test: { n: 60 } });
  expect(result.winner).not.toBe("big");
});

test("after kill -9 and after a cancel there is a model, and finished candidates are not redone", async () => {
  let fate = "hang";
  const provider = await flakyProvider(() => fate);
  const overrides = [`providers.host={type: openai, base_url: "${provider.url}"}`];
  const dataDir = scratchFolder();
  const killed = await serveApart(dataDir, overrides);
  await killed.upload("rows", jsonl(tickets(100)));
  await killed.post("/v1/runs", { ...QUICK_TUNE, rivals: ["host:m"] });
  await vi.waitUntil(() => provider.hanging.size > 0, { timeout: 60_000 });
  const finished = await killed.list("t001", "samples");
  expect(finished.map(({ candidate }) => candidate)).toEqual(["nearest", "linear"]);
  await killed.kill();

  const api = await serve({ dataDir, overrides });
  await vi.waitUntil(() => provider.seen.length > 1, { timeout: 60_000 });
  await api.post("/v1/runs/t001/cancel");
  const chat = await api.post("/v1/chat/completions", {
    model: "t001-best",
    messages: [{ role: "user", content: "parcel late" }],
  });
  expect(chat.body.choices[0].message.content).toBe("shipping");

  fate = 200;
  await api.post("/v1/runs/t001/resume");
  expect(await api.finished("t001")).toMatchObject({ error: null, result: { learned: true } });
  const trials = await api.list("t001", "samples");
  expect(trials.slice(0, 2)).toEqual(finished);
  expect(trials.filter(({ refitted }) => !refitted).map(({ candidate }) => candidate)).toEqual([
    "nearest",
    "linear",
    "host:m",
  ]);
  expect((await api.get("/v1/datasets")).data).toHaveLength(4);
});
