import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Pcg64 } from "../../../src/domain/random.ts";
import { summarise } from "../../../src/domain/statistics/intervals.ts";
import { mcnemar, passRateDifferenceInterval } from "../../../src/domain/statistics/mcnemar.ts";
import { pairedTest } from "../../../src/domain/statistics/paired.ts";
import { pythonEnv } from "../support/python.ts";

const many = (n, make) => Array.from({ length: n }, (_, i) => make(i));

it("gives scipy's intervals and p-values", async () => {
  const random = new Pcg64(0);
  const job = {
    rates: [1, 2, 10, 1319, 100_000].flatMap((n) => [0, 1, Math.floor(n / 3), n].map((passes) => [passes, n])),
    graded: [2, 3, 10, 100, 100_000].map((n) => many(n, () => random.random() ** 3)),
    flips: [
      [1, 0, 1],
      [8, 0, 40],
      [5, 5, 10],
      [209, 152, 1319],
      [3, 900, 1000],
      [500_000, 502_000, 2e6],
    ],
    changes: [200, 1000, 10_000].map((n) => many(n, () => random.random() ** 3 - 0.25 + 0.3 / Math.sqrt(n))),
  };
  const python = await pythonEnv("scipy", ["scipy==1.17.1"]);
  const scipy = await python.run(join(import.meta.dirname, "scipy_statistics.py"), job);
  const near = (intervals) => intervals.map((ends) => ends.map((end) => expect.closeTo(end, 9)));

  expect(job.rates.map(([passes, n]) => summarise(many(n, (i) => Number(i < passes))).ci95)).toEqual(
    near(scipy.wilson),
  );
  expect(job.graded.map((values) => summarise(values).ci95)).toEqual(near(scipy.student));
  expect(job.flips.map((counts) => passRateDifferenceInterval(...counts))).toEqual(near(scipy.flip_intervals));
  for (const [i, [up, down]] of job.flips.entries()) expect(mcnemar(up, down) / scipy.mcnemar[i]).toBeCloseTo(1, 7);

  // Two bootstraps draw different resamples, so they agree only to within sampling error.
  for (const [i, changes] of job.changes.entries()) {
    const [ours, theirs] = [await testOf(changes.map((change) => [0, change])), scipy.bootstrap[i]];
    const width = theirs.ci95[1] - theirs.ci95[0];
    for (const end of [0, 1]) expect(Math.abs(ours.ci95[end] - theirs.ci95[end]) / width).toBeLessThan(0.03);
    expect(Math.abs(ours.p_value - theirs.p_value)).toBeLessThan(0.04);
  }
});

const testOf = (pairs) => pairedTest(...[0, 1].map((run) => Float64Array.from(pairs, (pair) => pair[run])));

describe("a 95% interval holds the true value in at least 92% of 1,000 simulated evals", () => {
  const flip = (up, down) => (u) => (u < up ? [0, 1] : u < up + down ? [1, 0] : [1, 1]);
  it.each([
    ["a pass rate of 0.95", 30, 0.95, summarise, (u) => Number(u < 0.95)],
    ["a graded score", 10, 1 / 3, summarise, (u) => u * u],
    ["rare flips", 50, 0.02, testOf, flip(0.02, 0)],
    ["common flips", 200, 0.05, testOf, flip(0.2, 0.15)],
    ["graded changes", 10, 1 / 3 - 0.2, testOf, (u) => [0.2, u * u]],
    ["graded changes", 40, 1 / 3 - 0.2, testOf, (u) => [0.2, u * u]],
    ["rare graded changes", 60, 0.015, testOf, (u) => (u < 0.03 ? [0.25, 0.75] : [u, u])],
  ])("%s, on %i rows", async (name, n, truth, estimate, draw) => {
    const random = new Pcg64(n);
    const estimates = await Promise.all(many(1000, () => estimate(many(n, () => draw(random.random())))));
    const intervals = estimates.map(({ ci95 }) => ci95);
    const coverage = intervals.filter(([low, high]) => low <= truth && truth <= high).length / 1000;
    console.log(`${name}, on ${n} rows: ${coverage}`);
    expect(coverage).toBeGreaterThanOrEqual(0.92);
  });
});
