import fc from "fast-check";
import { expect, test } from "vitest";
import { toPairOfChats } from "../../../src/domain/data/datasets/preferences.ts";
import { dpoMetrics, linearSurrogate, scorePairs } from "../../../src/domain/training/dpo.ts";

const datum = { input: [1, 2, 3], targets: [2, 3, 4], weights: [0, 1, 1] };
const PAIRS = [0, 1].map(() => ({ chosen: datum, rejected: datum }));

test("the surrogate's weights are minus the slope of the loss in each logprob", () => {
  const logprob = fc.double({ min: -9, max: 0, noNaN: true });
  const table = fc.array(fc.tuple(logprob, logprob, logprob), { minLength: 4, maxLength: 4 });
  const property = fc.property(table, table, fc.constantFrom(0.1, 0.7), (policy, reference, beta) => {
    const weights = linearSurrogate(scorePairs(PAIRS, policy, reference), beta).map((each) => each.weights);
    for (const [row, logprobs] of policy.entries()) {
      for (const [at, value] of logprobs.entries()) {
        const lossAt = (x) =>
          dpoMetrics(scorePairs(PAIRS, policy.with(row, logprobs.with(at, x)), reference), beta).dpo_loss;
        expect(weights[row][at]).toBeCloseTo((lossAt(value - 1e-4) - lossAt(value + 1e-4)) / 2e-4, 6);
      }
    }
  });
  fc.assert(property, { seed: 8, numRuns: 30 });
});

test("a huge margin does not overflow, and the prompt's logprobs are never read", () => {
  const reference = [0, 1].map(() => [Number.NaN, -1, -1]);
  const scored = scorePairs(PAIRS.slice(1), reference.with(0, [Number.NaN, -1, -10_001]), reference);
  expect(dpoMetrics(scored, 0.1)).toMatchObject({ dpo_loss: 1000, margin: -1000, accuracy: 0, rejected_reward: 0 });
  expect(linearSurrogate(scored, 0.5).map(({ weights }) => weights)).toEqual([
    [0, 0.5, 0.5],
    [0, -0.5, -0.5],
  ]);
});

const ask = { role: "user", content: "Hi" };
const [good, bad] = ["Hello", "Go away"].map((content) => ({ role: "assistant", content }));
const comparison = (a, b) => ({ prompt_conversation: [ask], completion_A: [a], completion_B: [b] });

test.each([
  ["texts", { prompt: "Hi", chosen: "Hello", rejected: "Go away" }],
  ["messages", { prompt: [ask], chosen: [good], rejected: [bad] }],
  ["whole chats", { chosen: [ask, good], rejected: [ask, bad] }],
  ["whole chats beside a prompt", { prompt: "Hi", chosen: [ask, good], rejected: [ask, bad] }],
  ["transcripts", { chosen: "\n\nHuman: Hi\n\nAssistant: Hello", rejected: "\n\nHuman: Hi\n\nAssistant: Go away" }],
  ["a comparison won by A", { comparison: comparison(good, bad), label: "A" }],
  ["a comparison won by B, in a CSV", { comparison: JSON.stringify(comparison(bad, good)), label: "b " }],
  ["named columns", { q: "Hi", a: "Hello", b: "Go away" }, { input: "q", chosen: "a", rejected: "b" }],
])("a preference is read from %s", (_, values, columns = undefined) => {
  expect(toPairOfChats({ line: 1, values }, columns)).toEqual({ chosen: [ask, good], rejected: [ask, bad] });
});

test("a tie has no winner, and an unknown label does not pick B", () => {
  const read = (label) => toPairOfChats({ line: 7, values: { comparison: comparison(good, bad), label } });
  expect(read("Tie")).toBeUndefined();
  expect(() => read("C")).toThrow('Line 7: "label" is "C"');
});
