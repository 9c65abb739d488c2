import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project } from "../../adapters/cli/run-cli.ts";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { serve } from "../../support/service.ts";

const STAND_IN = join(import.meta.dirname, "../../adapters/processes/grader-stand-in.cjs");
const rubric = { type: "rubric", model: "judge", prompt: "Is it good?" };

/** The model repeats its question, and the judge gives the digit in the reply as its mark. */
async function setUp(questions: string[]) {
  const state = { judgeIsDown: false };
  const echo = await fakeProvider("openai", ({ messages }) => messages.at(-1).content);
  const judge = await fakeProvider("openai", ({ messages }) => {
    const mark = /<reply>\n(\d)/.exec(messages[0].content)?.[1];
    if (state.judgeIsDown && mark === "2") return 503;
    return mark ? `<analysis>Because.</analysis><score>${mark}</score>` : "Looks fine to me.";
  });
  const api = await serve({
    overrides: ["calls.retry.attempts=1"],
    configFile: configFile({
      providers: { a: echo.settings, b: judge.settings },
      models: {
        echo: { provider: "a", model: "m", price: { input: 0, output: 0 } },
        judge: { provider: "b", model: "j", price: { input: 1000, output: 0 } },
      },
      commands: { mine: { run: [process.execPath, STAND_IN], persistent: true, concurrency: 1 } },
    }),
  });
  await api.upload("rows", questions.map((q) => JSON.stringify({ q, a: "Lima", stars: 3 })).join("\n"));
  return { api, judge, state, spec: { kind: "eval", model: "echo", dataset: "rows", columns: { input: "q" } } };
}

test("a judge needs no target, is charged to the run, and has each judgment cached apart", async () => {
  const { api, judge, spec } = await setUp(["5", "2", "none", ...Array(9).fill(["5", "2"]).flat()]);
  const judged = { ...spec, scorers: [{ ...rubric, judgments: 2 }], cache: true, concurrency: 1 };
  const { id, result } = await api.run(judged);
  expect(result).toMatchObject({ scores: { rubric: { mean: 0.625, n: 20 } }, counts: { scored: 20, unscored: 1 } });
  expect(judge.requests).toHaveLength(6);
  expect((await api.list(id, "samples")).slice(0, 3).map(({ scores }) => scores.rubric.reason)).toEqual([
    "Because.",
    "Because.",
    "The judge's score is missing.",
  ]);
  expect((await api.get(`/v1/usage?run_id=${id}&model=judge`)).data).toMatchObject([{ calls: 6, cost: 0.06 }]);
  expect(result.usage.cost).toBe(0.06);

  expect((await api.run(judged)).result.scores).toEqual(result.scores);
  expect(judge.requests).toHaveLength(6);
  expect((await api.run({ ...judged, cache: false, max_cost: 0.001 })).error.code).toBe("budget_exceeded");
  expect(judge.requests).toHaveLength(6);
});

test("a judge that is down fails the sample, and does not mark it", async () => {
  const { api, state, spec } = await setUp(["2", ...Array(19).fill("5")]);
  state.judgeIsDown = true;
  const { result } = await api.run({ ...spec, scorers: [rubric] });
  expect(result).toMatchObject({ scores: { rubric: { mean: 1, n: 19 } }, counts: { failed: 1 } });
});

test("what cannot work is refused at submission", async () => {
  const { api, spec } = await setUp(["5"]);
  for (const [scorer, detail] of [
    [{ ...rubric, model: "judg" }, "scorers[0].model"],
    [{ ...rubric, model: "b:unpriced" }, "the price of b:unpriced is unknown"],
    [{ ...rubric, format: "logprobs" }, "offers this judge only for chat"],
    [{ ...rubric, columns: ["star"] }, 'no column "star"'],
    [{ type: "command", command: "node grade.js" }, "the config has no command"],
    [{ type: "command", command: "mine", run: ["node"] }, "unknown key"],
    [{ type: "json_schema", schema: { type: "text" } }, "scorers[0].schema"],
    ["target_logprob", "only for chat"],
  ]) {
    const request = { ...spec, columns: { input: "q", target: "a" }, max_cost: 1, scorers: [scorer] };
    expect(await api.post("/v1/runs", request)).toMatchObject({
      status: 422,
      body: { detail: expect.stringContaining(detail) },
    });
  }
});

test("commands and schemas read the answer without its reasoning", async () => {
  const { api, spec } = await setUp(["crash", "seven", ...Array(38).fill("<think>crash</think>chatty")]);
  const { result } = await api.run({ ...spec, scorers: [{ type: "command", command: "mine" }] });
  expect(result).toMatchObject({ scores: { command: { mean: 0.5, n: 38 } }, counts: { unscored: 2 } });

  await api.upload("city", JSON.stringify({ q: '<think>maybe Oslo</think>{"city":"Bern"}' }));
  const json = await api.run({ ...spec, dataset: "city", scorers: ["json_schema"] });
  expect(json.result.scores.json_schema.mean).toBe(1);
});

test("target_logprob is minus the loss that training starts from", async () => {
  const { api, spec } = await setUp(["Capital of Peru?"]);
  const data = { dataset: "rows", columns: { input: "q", target: "a" } };
  const scored = await api.run({
    ...spec,
    ...data,
    model: "builtin/tiny",
    generation: { max_tokens: 1 },
    scorers: ["target_logprob"],
  });
  const trained = await api.run({ kind: "sft", base_model: "builtin/tiny", ...data, epochs: 1 });
  expect(scored.result.scores.target_logprob.mean).toBeCloseTo(-trained.result.train_mean_nll, 3);
});

test("agreement joins ratings by id, on the judge's scale or as passes", async () => {
  const { api, spec } = await setUp(["5", "4", "2", "1", "none", "3"]);
  const { id } = await api.run({ ...spec, scorers: [{ ...rubric, threshold: 4 }] });
  const { path, run, json } = project();
  writeFileSync(path("rated.csv"), "index,stars,ok,bad\n3,4,no,9\n0,5,Yes,\n1,4,yes,\n2,1,yes,\n4,3,no,\n5,,,\n");
  const args = (column) => ["eval", "agreement", id, column, "--ratings", path("rated.csv"), "--server", api.url];

  const stars = await json(...args("stars"));
  expect(stars).toMatchObject({ n: 4, left_out: { unrated: 1, unscored: 1 }, exact: 0.5 });
  expect(stars.kappa).toBeCloseTo(1 / 3);
  expect(stars.disagreements.map(({ index }) => index)).toEqual([3, 2]);
  expect((await json(...args("ok"))).confusion.counts).toEqual([
    [1, 0],
    [1, 2],
  ]);
  expect((await run(...args("ok"))).stdout).toMatch(/Cohen's kappa +0\.500/);
  expect((await run(...args("bad"))).stderr).toContain("a rating of 9, and scores go from 1 to 5");
  expect(await api.get(`/v1/runs/${id}/agreement?column=stars`)).toMatchObject({ n: 5, exact: 0.2, spearman: null });
  expect((await api.get(`/v1/runs/${id}/agreement?column=a`)).detail).toContain('Line 1: "Lima" is not a rating');
});
