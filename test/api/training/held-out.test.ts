import { expect, it } from "vitest";
import { jsonl } from "../../support/chats.ts";
import { serve } from "../../support/service.ts";

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
/** Eight replies to each of ten prompts, which five customers sent. */
const REPLIES = times(80, (i) => ({ Frage: `Was ist Nummer ${i % 10}?`, Kunde: `k${i % 5}`, Antwort: `a${i}` }));
const columns = { input: "Frage", target: "Antwort" };
const SFT = { kind: "sft", base_model: "builtin/tiny", dataset: "replies", columns, epochs: 1, batch_size: 80 };

async function serveReplies() {
  const api = await serve();
  await api.upload("replies", jsonl(REPLIES));
  return api;
}
const trainedCount = async (api, { id }) => (await api.list(id, "metrics"))[0].num_sequences;

/** How many rows have a question that the checkpoint was trained on, as an eval's warning counts them. */
async function seenCount(api, model) {
  const { warnings } = await api.run({
    kind: "eval",
    model,
    dataset: "replies",
    columns,
    generation: { max_tokens: 1 },
  });
  return Number(/trained on the question in (\d+) rows/.exec(warnings.join())[1]);
}

it("test_size takes a share, and holds out whole questions or whole groups", async () => {
  const api = await serveReplies();
  const byQuestion = await api.run({ ...SFT, test_size: 0.25 });
  expect(byQuestion.spec).toMatchObject({ test_size: 0.25, split_by: "question" });
  expect([await trainedCount(api, byQuestion), await seenCount(api, "e001-final")]).toEqual([64, 64]);

  expect(await trainedCount(api, await api.run({ ...SFT, test_size: 24, group_by: "Kunde" }))).toBe(64);
  const byRow = await api.run({ ...SFT, test_size: 0.25, split_by: "row" });
  expect([await trainedCount(api, byRow), await seenCount(api, "e003-final")]).toEqual([60, 80]);
});

it("dpo and grpo hold out whole questions too", async () => {
  const api = await serveReplies();
  const pairs = { input: "Frage", chosen: "Antwort", rejected: "Kunde" };
  const dpo = await api.run({ ...SFT, kind: "dpo", columns: pairs, test_size: 10 });
  expect(await seenCount(api, dpo.result.model)).toBe(72);
  const rollouts = { group_size: 2, generation: { max_tokens: 1 }, rewards: ["exact"] };
  const grpo = await api.run({ ...SFT, kind: "grpo", ...rollouts, test_size: 10 });
  expect(await seenCount(api, grpo.result.model)).toBe(72);
});

it("test_dataset is measured and pinned, and its questions are kept out of training", async () => {
  const api = await serveReplies();
  const rows = [
    { Frage: "was ist  Nummer 3?", Antwort: "drei" },
    { Frage: "Neu?", Antwort: "ja" },
  ];
  const { body: own } = await api.upload("own", jsonl(rows));
  const run = await api.run({ ...SFT, test_dataset: "own", save_best: true });
  expect(run.spec.test_dataset).toBe(`own@${own.version}`);
  expect(run.result.test_nll).toBeGreaterThan(0);
  expect(run.warnings).toContainEqual(expect.stringMatching(/Skipping 8 rows \(lines 4, 14.*in test_dataset too/));
  expect(await trainedCount(api, run)).toBe(72);
  expect((await api.call("/v1/datasets/own", { method: "DELETE" })).status).toBe(409);
});

it.each([
  [{ test_dataset: "replies" }, /test_dataset: it has the question of every training row/],
  [{ test_dataset: "replies", test_size: 2 }, /not both/],
  [{ test_dataset: "other" }, /test_dataset: .*no column "Frage"/],
  [{ test_size: 1.5 }, /a share under 1, or a whole number/],
  [{ test_size: 8, group_by: "Kunden" }, /group_by: there is no column "Kunden". Did you mean "Kunde"/],
])("refuses %j", async (keys, message) => {
  const api = await serveReplies();
  await api.upload("other", "a,b\nfirst question here,x\n");
  await expect(api.run({ ...SFT, ...keys })).rejects.toThrow(message);
});

it.each([
  [{}, "Frage"],
  [{ group_by: "Kunde" }, "Kunde"],
])("derive with %j keeps each %s on one side", async (keys, column) => {
  const api = await serveReplies();
  const sides = [];
  for (const keep of ["train", "test"]) {
    const steps = [{ type: "split", test_size: 0.2, keep, ...keys }];
    const { body } = await api.post("/v1/datasets/derive", { name: keep, sources: [{ dataset: "replies" }], steps });
    expect(body.steps[0].columns).toEqual(columns);
    sides.push((await api.get(`/v1/datasets/${keep}/rows?limit=100`)).data.map(({ values }) => values[column]));
  }
  expect(sides.map(({ length }) => length)).toEqual([64, 16]);
  expect(sides[1].filter((value) => sides[0].includes(value))).toEqual([]);
});
