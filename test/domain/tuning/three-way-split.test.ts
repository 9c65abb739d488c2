import fc from "fast-check";
import { expect, test } from "vitest";
import { countsOf, range } from "../../../src/domain/collections.ts";
import { summariseScores } from "../../../src/domain/evaluation/score-summaries.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { hopefulScore, planLora, rowsSeen } from "../../../src/domain/tuning/lora-plan.ts";
import { questionGroups, threeWaySplit } from "../../../src/domain/tuning/three-way-split.ts";
import { tickets } from "../../support/tuning.ts";

const keyed = ({ text, team }) => ({ text, team, keys: { questions: [text], label: team }, classes: [team] });

test("every row lands in one part, no question is in two, and training keeps every class", () => {
  const row = fc.record({ text: fc.nat(150).map(String), team: fc.oneof(fc.nat(2), fc.nat(30)).map(String) });
  fc.assert(
    fc.property(fc.array(row, { minLength: 80, maxLength: 200 }), fc.nat(), (plain, seed) => {
      fc.pre(new Set(plain.map(({ text }) => text)).size > 50);
      const rows = plain.map(keyed);
      const { train, validation, test } = threeWaySplit(rows, undefined, seed);
      expect(new Set([...train, ...validation, ...test]).size).toBe(rows.length);
      const questions = [train, validation, test].flatMap((part) => [...new Set(part.map(({ text }) => text))]);
      expect(new Set(questions).size).toBe(questions.length);
      expect(new Set(train.map(({ team }) => team))).toEqual(new Set(rows.map(({ team }) => team)));
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("a rare class has a row in every part", () => {
  const rows = range(400).map((n) => keyed({ text: `row ${n}`, team: n < 4 ? "rare" : "common" }));
  for (const seed of range(20)) {
    const { train, validation, test } = threeWaySplit(rows, undefined, seed);
    for (const part of [train, validation, test]) expect(part.map(({ team }) => team)).toContain("rare");
  }
});

test("over 100 splits, the test interval holds the score on fresh rows about 95 times, also with repeated questions", async () => {
  const fresh = tickets(1000, 1000, 0.5);
  let held = 0;
  for (const seed of range(100)) {
    // In half of the files each question is there three times, which an interval over rows would take for more evidence.
    const rows = tickets(100, seed, 0.5).flatMap((row) => range(seed % 2 ? 3 : 1).map(() => keyed(row)));
    const { train, test } = threeWaySplit(new Pcg64(seed).shuffle(rows), undefined, seed);
    // The model picks the team whose training rows have the text's words most often.
    const counts = countsOf(train.flatMap(({ text, team }) => text.split(" ").map((word) => `${team} ${word}`)));
    const votes = (text, team) => text.split(" ").reduce((sum, word) => sum + (counts.get(`${team} ${word}`) ?? 0), 0);
    const predict = (text) => ["billing", "shipping", "bug"].sort((a, b) => votes(text, b) - votes(text, a))[0];
    const score = ({ text, team }) => ({ value: Number(predict(text) === team) });
    const { ci95 } = await summariseScores("exact", test.map(score), questionGroups(test));
    const truth = fresh.filter((row) => score(row).value).length / fresh.length;
    if (ci95[0] <= truth && truth <= ci95[1]) held++;
  }
  expect(held).toBeGreaterThanOrEqual(90);
  expect(held).toBeLessThan(100);
});

test("a fine-tune's plan fits its time, and uses every row before it repeats one", () => {
  fc.assert(
    fc.property(fc.integer({ min: 10, max: 200_000 }), fc.integer({ min: 48, max: 1e6 }), (rows, affordable) => {
      const plan = planLora(rows, affordable);
      expect(plan.limit).toBe(Math.min(rows, affordable));
      expect(rowsSeen(plan)).toBeLessThanOrEqual(affordable + plan.batch_size * (plan.epochs + 1));
      expect(plan.max_steps).toBeLessThanOrEqual(plan.epochs * Math.ceil(plan.limit / plan.batch_size));
    }),
    { seed: 1 },
  );
  expect(planLora(1000, 20)).toBeUndefined();
  expect(hopefulScore({ mean: 0.5, ci95: [0.4, 0.6], n: 100 }, 1)).toBeCloseTo(0.6);
});
