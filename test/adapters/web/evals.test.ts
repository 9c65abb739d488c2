import { expect, it } from "vitest";
import { rankRuns, scorersOf, tasksOf } from "../../../src/adapters/web/views/evals/eval-runs.ts";

const run = (id, spec, scores?, failed = 0) => ({
  id,
  spec,
  result: scores ? { scores, counts: { scored: 20, unscored: 0, failed } } : null,
});
const ids = (runs) => runs.map(({ id }) => id);

it("ranks runs together only if they share a task's name and a dataset's version", () => {
  const tasks = tasksOf([
    run("v1", { dataset: "quiz@a" }),
    run("v2", { dataset: "quiz@b" }),
    run("v3", { dataset: "quiz@a", eval: "gsm8k" }),
    run("v4", { dataset: "quiz@a", eval: "gsm8k", name: "quiz" }),
  ]);
  expect(tasks.map(({ name, dataset, runs }) => [name, dataset, ids(runs)])).toEqual([
    ["quiz", "quiz@a", ["v1", "v4"]],
    ["quiz", "quiz@b", ["v2"]],
    ["gsm8k", "quiz@a", ["v3"]],
  ]);
});

it("ranks negative scores too, and leaves out runs without the score or with too many failures", () => {
  const runs = [
    run("v1", {}, { logprob: { mean: null } }),
    run("v2", {}, { logprob: { mean: -9 }, exact: { mean: 1 } }),
    run("v3", {}),
    run("v4", {}, { logprob: { mean: -2 } }),
    run("v5", {}, { logprob: { mean: -1 } }, 2),
  ];
  expect(scorersOf(runs)).toEqual(["logprob", "exact"]);
  expect(ids(rankRuns(runs, "logprob"))).toEqual(["v4", "v2"]);
  expect(ids(rankRuns(runs, "exact"))).toEqual(["v2"]);
});
