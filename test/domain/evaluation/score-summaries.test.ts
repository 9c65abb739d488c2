import { describe, expect, it } from "vitest";
import { range } from "../../../src/domain/collections.ts";
import { EvalAggregator } from "../../../src/domain/evaluation/aggregator.ts";
import { compareScores, meanScore, summariseScores } from "../../../src/domain/evaluation/score-summaries.ts";
import { summarise } from "../../../src/domain/statistics/intervals.ts";
import { score } from "../../support/score.ts";

/** Scores the replies against the targets, each a single letter. */
const classified = (replies, targets) =>
  Promise.all([...replies].map((reply, i) => score("macro_f1", reply, targets[i])));
const valued = (values) => values.map((value) => ({ value }));
const width = ({ ci95: [low, high] }) => high - low;

describe("a corpus score", () => {
  it("is macro F1 over the targets' classes, without the rows that have no score", async () => {
    const scores = [...(await classified("aabBc?", "aaabcc")), { value: null }];
    const mean = (4 / 5 + 2 / 3 + 2 / 3) / 3;
    expect(meanScore("macro_f1", scores)).toBeCloseTo(mean, 12);
    expect(await summariseScores("macro_f1", scores)).toMatchObject({ mean: expect.closeTo(mean, 12), n: 6 });
    expect(await summariseScores("macro_f1", [{ value: null }])).toEqual({ mean: null, ci95: null, n: 0 });
    expect(meanScore("macro_f1", [])).toBeNull();
  });

  it("is not certain because a rare class's two rows are right", async () => {
    const labels = `${"a".repeat(198)}bb`;
    const { mean, ci95 } = await summariseScores("macro_f1", await classified(labels, labels));
    expect([mean, ci95]).toEqual([1, [expect.closeTo(0.67, 2), 1]]);
  });

  it("is not certain because many rows have no field", async () => {
    const rows = range(100).map((i) => (i < 3 ? '{"a":1}' : "{}"));
    const scores = await Promise.all(rows.map((row) => score("json", row, row)));
    expect((await summariseScores("json", scores)).ci95).toEqual(summarise([1, 1, 1]).ci95);
  });

  it("shows a change that leaves every row's own score as it was", async () => {
    const targets = "aaabbb".repeat(30);
    const [declines, guesses] = [
      await classified("aa?bb?".repeat(30), targets),
      await classified("aabbba".repeat(30), targets),
    ];
    const test = await compareScores("macro_f1", declines, guesses);
    expect(test).toMatchObject({ delta: expect.closeTo(2 / 3 - 4 / 5, 12), improved: 0, regressed: 0, n: 180 });
    expect(test.p_value).toBeLessThan(0.001);
    const same = await compareScores("macro_f1", guesses, guesses);
    expect(same).toMatchObject({ delta: 0, p_value: 1 });
    expect(width(same)).toBeGreaterThan(0);
  });

  it("does not call a change significant on three rows of a rare class", async () => {
    const targets = `${"a".repeat(200)}bbb`;
    const [before, after] = [await classified("a".repeat(203), targets), await classified(targets, targets)];
    expect((await compareScores("macro_f1", before, after)).p_value).toBeGreaterThan(0.05);
  });

  it.each([
    ["mean", (2 * 2) / 6 / 2 + (2 * 2) / 6 / 2],
    ["majority", 1],
  ])("reduces the counts of repeats by their %s", async (reducer, mean) => {
    const tally = new EvalAggregator({ scorers: ["macro_f1"], reducer, group_by: [] });
    for (const [i, macro_f1] of (await classified("aabbba", "aaabbb")).entries()) {
      tally.add({ row_id: Math.floor(i / 3), status: "scored", scores: { macro_f1 } });
    }
    expect((await tally.result()).scores.macro_f1).toMatchObject({ mean: expect.closeTo(mean, 6), n: 2 });
  });
});

describe("groups", () => {
  const copies = (items) => range(10).flatMap(() => items);
  const groups = copies(range(40));

  it.each([
    ["exact", async (lucky) => valued(range(40).map((i) => Number(i % 4 > 0 || i < lucky)))],
    ["f1", async (lucky) => valued(range(40).map((i) => (i % 4 > 0 || i < lucky ? 0.9 : 0.1)))],
    [
      "macro_f1",
      (lucky) =>
        classified(
          range(40).map((i) => (i % 4 > 0 || i < lucky ? "abc"[i % 3] : "a")),
          "abc".repeat(14),
        ),
    ],
  ])("make ten copies of each row worth one under %s", async (scorer, scoresWith) => {
    const [before, after] = [await scoresWith(0), await scoresWith(16)];
    const [once, copied] = [
      await summariseScores(scorer, before),
      await summariseScores(scorer, copies(before), groups),
    ];
    expect(copied).toMatchObject({ mean: expect.closeTo(once.mean, 12), n: 400 });
    expect(Math.abs(width(copied) / width(once) - 1)).toBeLessThan(0.1);
    expect(await summariseScores(scorer, before, range(40))).toEqual(once);

    expect((await compareScores(scorer, copies(before), copies(after))).p_value).toBeLessThan(0.001);
    expect((await compareScores(scorer, copies(before), copies(after), groups)).p_value).toBeGreaterThan(0.05);
  });

  it("leave a mean of independent rows its exact test", async () => {
    const test = await compareScores("exact", valued([0, 0, null, 1]), valued([1, 1, 1, null]), [5, 6, 6, 7]);
    expect(test).toMatchObject({ n: 2, delta: 1, test: "mcnemar", p_value: 0.5 });
    await expect(compareScores("exact", valued([0]), [])).rejects.toThrow("one item for each of 1 rows");
  });
});
