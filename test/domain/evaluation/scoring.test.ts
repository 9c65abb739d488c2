import { expect, test } from "vitest";
import { EvalAggregator } from "../../../src/domain/evaluation/aggregator.ts";
import { summarise } from "../../../src/domain/statistics/intervals.ts";

test("8 of 10 has scipy's Wilson interval", () => {
  expect(summarise([1, 1, 1, 1, 1, 1, 1, 1, 0, 0]).ci95).toEqual([
    expect.closeTo(0.490162, 6),
    expect.closeTo(0.943318, 6),
  ]);
});

test("repeats count as one row, and unscored samples stay out of the mean", async () => {
  const tally = new EvalAggregator({ scorers: [{ type: "exact", name: "s" }], reducer: "mean", group_by: [] });
  for (const [row_id, value] of [
    [0, 1],
    [0, 0],
    [1, 1],
    [2, null],
  ] as const) {
    tally.add({ row_id, status: value === null ? "unscored" : "scored", truncated: false, scores: { s: { value } } });
  }
  expect(await tally.result()).toMatchObject({
    scores: { s: { mean: 0.75, n: 2 } },
    counts: { scored: 3, unscored: 1 },
  });
});
