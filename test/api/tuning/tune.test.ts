import { expect, test } from "vitest";
import { createClient } from "../../../src/adapters/client/client.ts";
import { collect } from "../../../src/domain/page.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { serve } from "../../support/service.ts";
import { bookings, jsonl, QUICK_TUNE, tickets } from "../../support/tuning.ts";

async function tuned(rows, spec = {}, options = {}) {
  const api = await serve(options);
  await api.upload("rows", jsonl(rows));
  const run = await api.run({ ...QUICK_TUNE, ...spec });
  const ask = async (model, content, more = {}) =>
    (await api.post("/v1/chat/completions", { model, messages: [{ role: "user", content }], ...more })).body.choices[0];
  const client = createClient({ url: api.url });
  async function exported(model) {
    const names = [];
    for await (const { name, bytes } of client.exportModel({ model })) {
      await collect(bytes);
      names.push(name);
    }
    return names;
  }
  return { ...api, ...run, run: api.run, ask, client, exported };
}

test("on labels it tries every candidate offline, and each is a model that gives only valid labels", async () => {
  const { error, spec, result, ask, exported, list, get } = await tuned(tickets(80), { candidates: undefined });
  expect(error).toBeNull();
  expect(spec).toMatchObject({ columns: { input: "text", target: "team" }, embedding_models: [] });
  expect(result).toMatchObject({ model: "t001-best", task: "classification", metric: "accuracy", learned: true });
  expect(result.test.mean).toBeGreaterThan(0.8);
  expect(result.candidates.map(({ name }) => name)).toEqual(["nearest", "linear", "prompted", "lora"]);

  const listed = (await get("/v1/models")).data.map(({ id }) => id);
  for (const { model, validation } of result.candidates) {
    expect(listed).toContain(model);
    expect(validation.n).toBeGreaterThan(0);
    expect(["billing", "shipping", "bug"]).toContain((await ask(model, "my invoice")).message.content);
  }
  expect(await exported("t001-lora")).toContain("adapter_model.safetensors");
  expect(await exported("t001-prompted")).toEqual([
    "README.md",
    "prompt.json",
    "predictor.json",
    "predictor.safetensors",
  ]);
  expect((await exported("t001-linear")).filter((name) => name.endsWith(".onnx"))).toHaveLength(1);
  expect(await list(result.eval, "samples")).toHaveLength(result.test.n);
});

test("the winner is served, evaluated, compared, traced and deleted by name", async () => {
  const api = await tuned(tickets(300, 0, 0.4), { candidates: ["linear"], embedding_models: ["builtin/hash"] });
  const { result, ask, client } = api;
  expect(result).toMatchObject({ winner: "linear", baseline: { name: "nearest", model: "t001-nearest" } });
  expect(result.learning_curve.points.map(({ rows }) => rows)).toEqual(
    [0.25, 0.5, 1].map((share) => Math.ceil(share * result.rows.train)),
  );

  const { message, logprobs } = await ask("t001-best", "the parcel is late", { logprobs: true, top_logprobs: 3 });
  expect(message.content).toBe("shipping");
  const [{ token, top_logprobs }] = logprobs.content;
  expect([token, top_logprobs[0].token]).toEqual(["shipping", "shipping"]);
  expect(top_logprobs.reduce((sum, { logprob }) => sum + Math.exp(logprob), 0)).toBeCloseTo(1, 4);

  const asJson = { messages: [{ role: "user", content: "late" }], response_format: { type: "json_object" } };
  const refused = await api.post("/v1/chat/completions", { model: "t001-best", ...asJson });
  expect(refused.body.error.message).toMatch(/after 0 repairs/);

  const earlier = [
    { role: "user", content: "invoice refund payment receipt" },
    { role: "assistant", content: "billing" },
  ];
  const later = await ask("t001-best", "", { messages: [...earlier, { role: "user", content: "parcel courier" }] });
  expect(later.message.content).toBe("shipping");

  const evaluate = (dataset) => api.run({ kind: "eval", model: "t001-best", dataset, columns: api.spec.columns });
  const again = await evaluate(result.datasets.test);
  expect([again.result.scores.exact, again.warnings]).toEqual([result.test, []]);
  const compared = await client.compare({ baseline: result.baseline.eval, candidate: "t001" });
  expect(compared.scores.exact).toMatchObject({ delta: result.baseline.delta, p_value: result.baseline.p_value });
  expect(await client.confusion("t001")).toMatchObject({ n: result.test.n, classes: { length: 3 } });
  const seen = await evaluate(result.datasets.validation);
  expect(seen.warnings[0]).toMatch(/t001-best was trained on the question in/);
  expect(JSON.stringify(await client.lineage({ name: "t001-best" }))).toContain(api.spec.dataset);

  await expect(client.deleteRun("t001")).rejects.toThrow(new RegExp(`${again.id}|${seen.id}`));
  for (const id of [again.id, seen.id, "t001"]) await client.deleteRun(id);
  expect((await api.get("/v1/runs")).data).toEqual([]);
  expect((await api.get("/v1/datasets")).data.map(({ name }) => name)).toEqual(["rows"]);
  await expect(client.model("t001-best")).rejects.toThrow(/there is no run t001/);
});

test("on JSON targets every reply fits the schema, and a tagger learns to copy", async () => {
  const { result, ask } = await tuned(bookings(45), { candidates: ["nearest", "tagger", "prompted"] });
  expect(result).toMatchObject({ task: "extraction", metric: "json", winner: "tagger", suspects: null });
  expect(result.conclusion[1]).toMatch(/^Training helped/);
  expect(JSON.parse((await ask("t001-best", "book in paris for ada tonight")).message.content)).toEqual({
    name: "ada",
    city: "paris",
  });
  expect(JSON.parse((await ask("t001-prompted", "a table for ada")).message.content).name).toBeTypeOf("string");
});

test("with shuffled labels it says that nothing was learned", async () => {
  const rows = tickets(300);
  const teams = new Pcg64(1).shuffle(rows.map(({ team }) => team));
  const { result } = await tuned(rows.map((row, at) => ({ ...row, team: teams[at] })));
  expect(result.learned).toBe(false);
  expect(result.conclusion[1]).toMatch(/^Nothing was learned/);
});

test("swapped labels come first among the suspects, with their lines and their true labels", async () => {
  const rows = tickets(200).map((row, at) => ({ ...row, text: `${row.text} ${at}` }));
  const swapped = rows.flatMap((row, at) => (at % 20 === 0 && row.team !== "bug" ? [at] : []));
  const api = await serve();
  await api.upload("rows", jsonl(rows.map((row, at) => (swapped.includes(at) ? { ...row, team: "bug" } : row))));
  await api.upload("test", jsonl(tickets(40, 1)));
  await api.run({ ...QUICK_TUNE, test_dataset: "test" });
  const first = (await api.list("t001", "suspects")).slice(0, swapped.length).sort((a, b) => a.line - b.line);
  expect(first).toMatchObject(swapped.map((at) => ({ row_id: at, line: at + 1, label: "bug", likely: rows[at].team })));
});

test("`backend` sends the fine-tune through the Tinker client", async () => {
  const cluster = await serve();
  const overrides = [`providers.cluster={type: tinker, base_url: "${cluster.url}"}`];
  const { error, result, get, list } = await tuned(
    tickets(30),
    { candidates: ["lora"], backend: "cluster" },
    { overrides },
  );
  expect([error, result.winner]).toEqual([null, "lora"]);
  const fineTunes = (await get("/v1/runs?kind=sft")).data;
  expect(fineTunes).toMatchObject([{ parent: "t001" }, { parent: "t001" }]);
  for (const { id } of fineTunes) expect((await list(id, "checkpoints")).at(-1).sampler_path).toMatch(/^tinker:\/\//);
  expect((await get("/v1/models/t001-best")).owned_by).toBe("cluster");
});
