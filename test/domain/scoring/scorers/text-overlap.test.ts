import { expect, it } from "vitest";
import { meanScore } from "../../../../src/domain/evaluation/score-summaries.ts";
import { createScorer } from "../../../../src/domain/scoring/scorers/scorers.ts";
import { score } from "../../../support/score.ts";

const ROWS = [
  ["The cat sat on the mat, didn't it?", ["The cat is on the mat.", "A cat sat on the mat, I think."]],
  ["find . -name '*.txt' | wc -l", ['find /tmp -name "*.txt" | wc -l']],
  ["", ["Nothing was said."]],
  ["Кошка сидит на окне 🙂", ["Кошка спит на окне 🙂"]],
  ["1,000.5 km", ["about 1,000.5 km-long", "1-2"]],
];

// Recorded from sacrebleu 2.6.0 and rouge-score 0.1.2, except that rouge-score gives the Russian row 0.
it.each([
  ["bleu", 0.289914, [0.562341, 0.174917, 0, 0.427287, 0.303265]],
  ["chrf", 0.463985, [0.612201, 0.397495, 0, 0.709651, 0.441412]],
  ["rouge_l", 0.625152, [0.666667, 0.909091, 0, 3 / 4, 0.8]],
])("%s has the recorded values", async (scorer, ofCorpus, ofRows) => {
  const scores = await Promise.all(ROWS.map(([reply, targets]) => score(scorer, reply, targets)));
  expect(scores.map(({ value }) => value)).toEqual(ofRows.map((value) => expect.closeTo(value, 5)));
  expect(meanScore(scorer, scores)).toBeCloseTo(ofCorpus, 5);
});

it("scores Chinese by its characters, or says how to", async () => {
  const texts = ["猫坐在垫子上。", "猫躺在垫子上。"];
  expect((await score("rouge_l", ...texts)).value).toBeCloseTo(5 / 6, 12);
  expect(await score("bleu", ...texts)).toMatchObject({ value: 0, reason: expect.stringContaining("tokenize: char") });
  const precisions = (6 / 7) * (4 / 6) * (3 / 5) * (2 / 4);
  expect((await score({ type: "bleu", tokenize: "char" }, ...texts)).value).toBeCloseTo(precisions ** (1 / 4), 12);
});

it.each(["bleu", "chrf", "rouge_l", "json", "tool_calls"])("%s sends a long text to the process pool", async (type) => {
  const outOfTime = createScorer(type, { runInPool: async () => undefined });
  expect(await outOfTime({ output: "1 ".repeat(5000), targets: ["1"] })).toMatchObject({ value: null });
  expect((await score(type, "1 ".repeat(5000), "1")).value).toBeTypeOf("number");
});

it("refuses to find the common subsequence of two books", async () => {
  const book = "word ".repeat(32_000);
  expect(await score("rouge_l", book, book)).toEqual({ value: null, reason: expect.stringContaining("too long") });
});
