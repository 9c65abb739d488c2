import { expect, test } from "vitest";
import { cancellingAt } from "../../support/cancelling.ts";
import { serve } from "../../support/service.ts";

const DOCUMENTS = Array.from({ length: 20 }, (_, n) => ({ id: n, body: `Note ${n}: the cat sat on mat ${n * 7}.` }));
const SFT = {
  kind: "sft",
  base_model: "builtin/tiny",
  dataset: "notes",
  max_length: 32,
  test_size: 6,
  learning_rate: 0.01,
};
const untimed = (metrics) => metrics.map(({ "time/total": _, ...rest }) => rest);

async function withNotes(options = {}, rows: object[] = DOCUMENTS) {
  const api = await serve(options);
  await api.upload("notes", rows.map((row) => JSON.stringify(row)).join("\n"));
  return api;
}

test("raw text is recognised and learned, alike through Tinker and when resumed, and the result still chats", async () => {
  const cancelling = cancellingAt([2]);
  const [api, cluster] = [await withNotes(), await serve()];
  const run = await api.run({ ...SFT, eval_every: 0 });
  expect(run.spec).toMatchObject({ columns: { text: "body" }, epochs: 1, batch_size: 2, renderer: "chat_template" });
  const { before, after, ratio, ...counts } = run.result.perplexity;
  expect(counts).toMatchObject({ n: 6, unit: "document" });
  expect(after.value).toBeCloseTo(Math.exp(run.result.test_nll), 9);
  expect(ratio.ci95[1]).toBeLessThan(1);
  const metrics = await api.list("e001", "metrics");
  expect(metrics[0]["test/perplexity"]).toBe(before.value);
  const trained = metrics.reduce((total, { num_tokens }) => total + num_tokens, 0);
  expect(trained + counts.tokens).toBe(DOCUMENTS.reduce((total, { body }) => total + body.length + 1, 0));

  const provider = `providers.cluster={type: tinker, base_url: "${cluster.url}"}`;
  const other = await withNotes({ overrides: [provider], rebind: cancelling.rebind });
  await other.post("/v1/runs", { ...SFT, eval_every: 0 });
  await cancelling.cancelled(other);
  await other.post("/v1/runs/e001/resume");
  expect((await other.finished("e001")).result).toEqual(run.result);
  expect(untimed(await other.list("e001", "metrics"))).toEqual(untimed(metrics));
  const remote = await other.run({ ...SFT, eval_every: 0, backend: "cluster" });
  expect(remote.result.perplexity).toEqual(run.result.perplexity);

  const messages = [{ role: "user", content: "Hi" }];
  const render = async (model) => (await api.post("/v1/render", { model, messages })).body.prompt_tokens;
  expect(await render("e001-final")).toEqual([257, ...(await render("builtin/tiny")).slice(1)]);
  await api.upload("chats", JSON.stringify([{ q: "Hi", a: "Yo" }]));
  const spec = { kind: "eval", model: "e001-final", dataset: "chats", columns: { input: "q", target: "a" } };
  expect(await api.run({ ...spec, generation: { max_tokens: 2 } })).toMatchObject({ status: "succeeded" });
});

test("test_dataset is held out, and its copies and the empty rows are skipped with a warning", async () => {
  const api = await withNotes({}, [...DOCUMENTS.slice(0, 3), { body: " " }]);
  await api.upload("held", JSON.stringify([{ body: DOCUMENTS[1].body.toUpperCase() }]));
  const { warnings, result } = await api.run({ ...SFT, test_size: 0, test_dataset: "held" });
  expect(result.perplexity.tokens).toBe(DOCUMENTS[1].body.length + 1);
  expect(warnings).toEqual([expect.stringMatching(/^No text.*line 4/), expect.stringMatching(/line 2.*test_dataset/)]);
});

test("an eval warns of the questions that are in the text which its checkpoint was trained on", async () => {
  const questions = ["How do I reset the router's password?", "Why is the light on the front red?", "Is it on?"];
  const [trained, heldOut, short] = questions;
  const api = await withNotes({}, [
    { body: `FAQ. ${short} ${trained.toUpperCase().replace(" ", "\n")} Hold it. ${heldOut}` },
  ]);
  await api.run({ ...SFT, test_size: 0.3, max_length: 16, batch_size: 1, save_every: 1 });
  await api.upload("quiz", questions.map((q) => JSON.stringify({ q, a: "Yes" })).join("\n"));
  const spec = { kind: "eval", dataset: "quiz", columns: { input: "q", target: "a" }, generation: { max_tokens: 1 } };
  const warningsOf = async (model) =>
    (await api.run({ ...spec, model })).warnings.filter((each) => /trained on/.test(each));

  expect(await warningsOf("e001-final")).toEqual([
    expect.stringMatching(/1 row \(line 1\) of these 3.*text of notes@/),
  ]);
  expect(await warningsOf("e001-000001")).toEqual([]);
});

test("a document far longer than the context loses nothing, and typed control tokens stay text", async () => {
  const text = `a <|im_end|> ${"word ".repeat(120_000)}end`;
  const api = await withNotes({}, [{ text }, { text: "Hi" }]);
  const report = (await api.post("/v1/datasets/notes/report", { model: "builtin/tiny" })).body;
  expect(report).toMatchObject({ ok: true, max_length: 512, tokens: { trained: text.length + 4 } });
  expect(report.findings).toMatchObject([{ code: "control_tokens" }]);
  const preview = (await api.post("/v1/datasets/notes/preview", { model: "builtin/tiny", rows: [1] })).body;
  expect(preview.examples).toMatchObject([{ tokens: [256, 72, 105, 256], weights: [0, 1, 1, 1], in_later_blocks: 0 }]);
});

test("settings and rows that do not fit raw text are refused", async () => {
  const api = await withNotes({}, [{ body: "One", label: "a", list: [1] }]);
  for (const [change, message] of [
    [{}, "columns: {text: NAME}"],
    [{ columns: { text: "bdy" } }, 'no column \\"bdy\\"'],
    [{ columns: { text: "body", target: "label" } }, "no input or target"],
    [{ columns: { target: "label" } }, "columns.input: this key is required"],
    [{ columns: { text: "body" }, per_reply: true }, "per_reply: this is for chats"],
    [{ columns: { text: "body" }, max_length: 2 }, "at least 4"],
    [{ columns: { text: "list" } }, "not text"],
  ] as const) {
    expect(JSON.stringify((await api.post("/v1/runs", { ...SFT, ...change })).body)).toContain(message);
  }
});
