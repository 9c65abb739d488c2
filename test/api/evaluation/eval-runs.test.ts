import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, it, onTestFinished, vi } from "vitest";
import { times } from "../../support/calls.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const spec = { kind: "eval", model: "mock:pupil", dataset: "cases", columns: { input: "q", target: "a" } };
const numbered = (count: number) => times(count, (at) => ({ q: `${at + 1}`, a: `${at + 1}` }));
const contents = (messages) => messages.map(({ content }) => content);

/** `reply` gives the text, the whole message, an HTTP status, or nothing to leave the call hanging. */
async function setUp(rows: object[], reply, retry = { attempts: 1 }) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const { model, messages } = await json(request);
    const prompt = messages.at(-1).content;
    calls.push({ model, prompt, messages });
    const given = reply(prompt, model);
    if (given === undefined) return;
    const { finish_reason = "stop", ...message } = typeof given === "object" ? given : { content: given };
    const usage = { prompt_tokens: 10, completion_tokens: 2 };
    const failed = typeof given === "number";
    response.writeHead(failed ? given : 200, { "content-type": "application/json" });
    response.end(
      JSON.stringify(failed ? { error: { message: "Overloaded." } } : { choices: [{ message, finish_reason }], usage }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const providers = { mock: { type: "openai", base_url: `http://127.0.0.1:${server.address().port}/v1` } };
  const configFile = join(scratchFolder({ "tunesmith.yaml": { providers, calls: { retry } } }), "tunesmith.yaml");
  const api = await serve({ configFile });
  const upload = (name, all) => api.upload(name, all.map((row) => JSON.stringify(row)).join("\n"));
  await upload("cases", rows);
  const resume = async (id) => {
    expect((await api.post(`/v1/runs/${id}/resume`, {})).status).toBe(200);
    return api.finished(id);
  };
  const refusal = async (changes) => (await api.post("/v1/runs", { ...spec, ...changes })).body.detail;
  return { api, calls, upload, resume, refusal, restart: () => serve({ configFile, dataDir: api.dataDir }) };
}

it("never joins reasoning to the answer, whether it comes in a field or in tags", async () => {
  const city = '{"city":"Bern"}';
  const replies = {
    field: { content: city, reasoning_content: "maybe Oslo" },
    tags: `<think>maybe Oslo</think>${city}`,
    unopened: `maybe Oslo</think>${city}`,
  };
  const rows = Object.keys(replies).map((q) => ({ q, a: "Oslo" }));
  const { api } = await setUp(rows, (prompt) => replies[prompt]);
  const { id, result } = await api.run({
    ...spec,
    scorers: ["contains", { type: "json_schema", schema: { required: ["city"] } }],
  });
  expect(result.scores).toMatchObject({ contains: { mean: 0, n: 3 }, json_schema: { mean: 1, n: 3 } });
  expect(await api.list(id, "samples")).toMatchObject(rows.map(() => ({ output: city, reasoning: "maybe Oslo" })));
});

it("neither gives every repeat one cached reply, nor leaves repeats out of the cache", async () => {
  const replies = ["a", "b", "c"];
  const { api, calls } = await setUp([{ q: "Pick", a: "b" }], () => replies.shift());
  for (const [reducer, mean] of [
    ["mean", 1 / 3],
    [{ type: "pass_at", k: 3 }, 1],
  ]) {
    const { id, result } = await api.run({ ...spec, repeats: 3, concurrency: 1, reducer, cache: true });
    expect((await api.list(id, "samples")).map(({ output }) => output)).toEqual(["a", "b", "c"]);
    expect(result.scores.exact).toMatchObject({ mean, n: 1 });
    expect(calls).toHaveLength(3);
  }
});

it.each([true, false])("redoes only failed and unfinished work after a restart, with cache: %s", async (cache) => {
  let faults = { 4: 503, 8: undefined };
  const { api, calls, restart } = await setUp(numbered(10), (prompt) => (prompt in faults ? faults[prompt] : prompt));
  const { id } = (await api.post("/v1/runs", { ...spec, concurrency: 1, cache })).body;
  await vi.waitUntil(() => calls.length === 8, 10_000);
  await api.close();
  faults = {};
  const restarted = await restart();
  expect((await restarted.finished(id)).result.counts).toMatchObject({ scored: 10, failed: 0 });
  expect(calls.slice(8).map(({ prompt }) => prompt)).toEqual(["8", "9", "10", "4"]);
  expect(await restarted.list(id, "samples")).toHaveLength(10);
});

it("resumes a run that succeeded with failures, and asks a failed judge again but not the model", async () => {
  let down = true;
  const { api, calls, resume } = await setUp(numbered(40), (prompt, model) => {
    if (model === "judge") return down && /reply 2\b/.test(prompt) ? 503 : '{"score": 1}';
    return down && prompt === "3" ? 503 : `reply ${prompt}`;
  });
  const rubric = { type: "rubric", model: "mock:judge", prompt: "Is it polite?", scale: [0, 1], format: "json" };
  const first = await api.run({ ...spec, scorers: [rubric], cache: false });
  expect(first).toMatchObject({
    status: "succeeded",
    result: { counts: { scored: 38, failed: 2 }, usage: { input_tokens: 390 } },
  });
  expect((await api.get(`/v1/runs/${first.id}/samples?outcome=failed`)).data).toMatchObject([
    { output: "reply 2" },
    { output: null },
  ]);

  down = false;
  calls.length = 0;
  expect(await resume(first.id)).toMatchObject({ warnings: [], result: { counts: { scored: 40, failed: 0 } } });
  expect(calls.filter(({ model }) => model === "pupil")).toMatchObject([{ prompt: "3" }]);
  expect(calls).toHaveLength(3);
  expect((await api.post(`/v1/runs/${first.id}/resume`, {})).status).toBe(409);
});

it("says why it is waiting while the provider is down", async () => {
  const { api } = await setUp(numbered(1), () => 503, { attempts: 5, initial_seconds: 30 });
  const { id } = (await api.post("/v1/runs", spec)).body;
  const detail = await vi.waitUntil(async () => (await api.get(`/v1/runs/${id}`)).progress.detail, 10_000);
  expect(detail).toMatch(/^retrying: .*Overloaded/);
});

it("counts outcomes apart, and lists, breaks down and regrades saved replies without the model", async () => {
  const replies = ["1", "It is 2.", "9", "No idea", { content: "5", finish_reason: "length" }, 400];
  const rows = numbered(21).map((row, at) => ({ ...row, topic: at < 2 || at > 5 ? "easy" : "hard" }));
  const { api, calls, refusal } = await setUp(rows, (prompt) => replies[prompt - 1] ?? prompt);
  const first = await api.run({ ...spec, cache: false });
  expect(first.result.scores.exact).toMatchObject({ mean: 0.85, n: 20 });

  const started = await api.post(`/v1/runs/${first.id}/regrade`, { scorers: ["numeric", "exact"], group_by: "topic" });
  const { id, result } = await api.finished(started.body.id);
  expect(calls).toHaveLength(21);
  expect(result).toMatchObject({
    counts: { scored: 20, failed: 1, truncated: 1 },
    outcomes: { numeric: { right: 18, wrong: 2, unparsed: 1, unparsed_share: 0.05 } },
    usage: { cost: 0 },
  });
  expect(result.groups.topic).toMatchObject([
    { value: "easy", scores: { numeric: { mean: 1, n: 17 } } },
    { value: "hard", scores: { numeric: { mean: 1 / 3, n: 3 } } },
  ]);
  expect((await api.get(`/v1/runs/${id}/breakdown?by=topic`)).data).toEqual(result.groups.topic);
  expect((await api.get(`/v1/runs/${id}/breakdown?by=topik`)).detail).toContain('Did you mean "topic"');
  expect(await api.get(`/v1/runs/${first.id}`)).toEqual(first);

  const wrong = (query) => api.get(`/v1/runs/${id}/samples?outcome=wrong&${query}`);
  expect(await wrong("limit=2")).toMatchObject({ data: [{ index: 1 }, { index: 2 }], next_cursor: "2" });
  expect(await wrong("scorer=numeric&cursor=2")).toMatchObject({ data: [{ index: 3 }], next_cursor: null });
  expect(await refusal({ replies_from: first.id, dataset: undefined, limit: 2 })).toMatch(/^limit: /);
});

it("chains solvers over turns, adds up their calls, and keeps the key that pairs samples", async () => {
  const { api, calls, refusal } = await setUp(
    [{ q: "Who wrote {{ a }}?", a: "secret", ok: ["x", "reply 4"], tone: "dry" }],
    () => `reply ${calls.length}`,
  );
  const columns = { input: "q", targets: "ok" };
  const solvers = [
    { type: "system_message", template: "Be {{ tone }}." },
    { type: "prompt_template", template: "Q: {{prompt}}" },
    { type: "chain_of_thought", template: "{{ prompt }} Think." },
    { type: "multi_turn", turns: ["Sure?"] },
    { type: "self_critique", critique: "Check.", revise: "Again." },
  ];
  const [sample] = await api.list((await api.run({ ...spec, columns, solvers, system_prompt: "Help." })).id, "samples");
  expect(contents(sample.input)).toEqual([
    "Help.\n\nBe dry.",
    "Q: Who wrote {{ a }}? Think.",
    "reply 1",
    "Sure?",
    "reply 2",
    "Check.",
    "reply 3",
    "Again.",
  ]);
  expect(sample).toMatchObject({ output: "reply 4", scores: { exact: { value: 1 } }, usage: { input_tokens: 40 } });
  expect(await api.list((await api.run({ ...spec, columns })).id, "samples")).toMatchObject([{ key: sample.key }]);

  expect(await refusal({ solvers: [{ type: "prompt_template", template: "{{ tones }}" }] })).toMatch(/Line 1.*"tone"/);
  expect(await refusal({ solvers: ["system_message"] })).toContain("template: ...");
  expect(await refusal({ reducer: { type: "pass_at", k: 2 } })).toContain("Set repeats to 2");
  expect(calls).toHaveLength(5);
});

it("never shows a row its own question as an example, even from a copy of the row", async () => {
  const rows = [...numbered(3), { q: "Same one", a: "x" }, { q: " same  ONE", a: "x" }];
  const { api, calls, refusal } = await setUp(rows, () => "?");
  await api.run({ ...spec, solvers: [{ type: "few_shot", count: 3 }] });
  expect(calls).toHaveLength(5);
  for (const { prompt, messages } of calls) {
    expect(messages).toHaveLength(7);
    expect(contents(messages.slice(0, -1))).not.toContain(/same/i.test(prompt) ? "x" : prompt);
  }
  expect(await refusal({ solvers: [{ type: "few_shot", count: 4 }] })).toContain("found 3");
});

it("refuses keys that count from 0 or from 1 alike, and looks past the limit for rows that tell", async () => {
  const row = (a) => ({ q: `Pick ${a}`, a, options: ["a", "b", "c", "d"] });
  const rows = times(30, (at) => row((at % 3) + 1));
  const { api, upload, refusal } = await setUp(rows, (prompt) => `ANSWER: ${" ABCD"[/\d/.exec(prompt)[0]]}`);
  const task = { ...spec, columns: { ...spec.columns, choices: "options" }, scorers: ["choice"], limit: 2 };
  expect(await refusal({ ...task, solvers: ["multiple_choice"] })).toMatch(/solvers\[0\]\.target.*from_0.*from_1/);

  const stated = await api.run({ ...task, solvers: [{ type: "multiple_choice", target: "from_1" }] });
  expect(stated.result.scores.choice.mean).toBe(1);
  await upload("more", [...rows, ...times(5, () => row(4))]);
  const found = await api.run({ ...task, dataset: "more", solvers: ["multiple_choice"] });
  expect(found.result.scores.choice.mean).toBe(1);
});

it("moves the target with its choice in a shuffle, and reads all targets in one notation", async () => {
  // Alone, the first row's target could be the text "1". The last two show that targets count from 0.
  const rows = times(10, (at) => ({ q: `Q${at}`, a: 1, options: [at ? "no" : "1", "yes", "never", "nope"] }));
  rows.push(...["Q10", "Q11"].map((q) => ({ q, a: 0, options: ["yes", "no", "never", "nope"] })));
  const { api, calls } = await setUp(rows, (prompt) => `ANSWER: ${/(\w)\) yes/.exec(prompt)[1]}`);
  const task = {
    ...spec,
    columns: { ...spec.columns, choices: "options" },
    solvers: [
      { type: "few_shot", count: 1 },
      { type: "multiple_choice", shuffle: true },
    ],
    scorers: ["choice"],
  };
  const { id, result } = await api.run(task);
  expect(result.scores.choice).toMatchObject({ mean: 1, n: 12 });
  expect(new Set((await api.list(id, "samples")).map(({ target }) => target)).size).toBeGreaterThan(2);
  const [question, answer] = contents(calls[0].messages);
  expect(question).toContain(`${answer.replace("ANSWER: ", "")}) yes`);
  expect((await api.run({ ...task, cache: true })).result.usage.cached).toBe(12);
});
