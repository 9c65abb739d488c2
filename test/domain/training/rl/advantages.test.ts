import fc from "fast-check";
import { expect, test } from "vitest";
import { groupAdvantages } from "../../../../src/domain/training/rl/advantages.ts";
import { policyData, substeps, withKlPenalty } from "../../../../src/domain/training/rl/policy-datum.ts";
import { groupMetrics } from "../../../../src/domain/training/rl/rollout-metrics.ts";

test.each([false, true])("equal rewards and a lone one give exactly zero (normalize: %s)", (normalize) => {
  for (const rewards of [[1, 1, 1], [0.5], [0.1, 0.1, 0.1]]) {
    expect(groupAdvantages(rewards, { normalize })).toEqual(rewards.map(() => 0));
  }
  expect(groupAdvantages([null, 0.5], { normalize })).toEqual([null, 0]);
});

test("the shares of constant groups are reported, among those that were scored", () => {
  expect(groupMetrics([[1, 1, 1], [0.5], [0, 0, null], [0, 1], [null, null]])).toEqual({
    "env/all/by_group/frac_mixed": 0.25,
    "env/all/by_group/frac_all_good": 0.5,
    "env/all/by_group/frac_all_bad": 0.25,
  });
});

test("normalising divides by the sample standard deviation", () => {
  expect(groupAdvantages([0, 2, 4])).toEqual([-2, 0, 2]);
  expect(groupAdvantages([0, 2, 4], { normalize: true })).toEqual([-2 / 2.0001, 0, 2 / 2.0001]);
});

test("advantages sum to zero, and a missing reward changes none of the others", () => {
  const rewards = fc.array(fc.double({ min: -100, max: 100, noNaN: true }), { minLength: 1 });
  const property = fc.property(rewards, fc.boolean(), (known, normalize) => {
    const advantages = groupAdvantages(known, { normalize });
    expect(advantages.reduce((sum, each) => sum + each)).toBeCloseTo(0, 6);
    expect(groupAdvantages([null, ...known], { normalize })).toEqual([null, ...advantages]);
  });
  fc.assert(property, { seed: 1 });
});

const TURNS = [
  { observation: [1, 2], action: [3], logprobs: [-1] },
  { observation: [1, 2, 3, 4], action: [5], logprobs: [-2] },
  { observation: [1, 2, 4, 5], action: [6], logprobs: [-3] },
];

test("turns share a datum until the history is rewritten", () => {
  expect(policyData(TURNS, 7)).toEqual([
    {
      input: [1, 2, 3, 4],
      targets: [2, 3, 4, 5],
      weights: [0, 7, 0, 7],
      sampledLogprobs: [0, -1, 0, -2],
      mask: [0, 1, 0, 1],
    },
    {
      input: [1, 2, 4, 5],
      targets: [2, 4, 5, 6],
      weights: [0, 0, 0, 7],
      sampledLogprobs: [0, 0, 0, -3],
      mask: [0, 0, 0, 1],
    },
  ]);
});

test("the KL penalty falls only on what the policy wrote, even when discounted", () => {
  const data = policyData(TURNS.slice(0, 2), 0);
  const other = [[Number.NaN, -2, Number.NaN, -5]];
  const weights = (penalty) => withKlPenalty(data, other, { coefficient: 2, ...penalty }).data[0].weights;
  expect(withKlPenalty(data, other, { coefficient: 2, discount: 0, centred: true }).kl).toBe(2);
  expect(weights({ discount: 0, centred: true })).toEqual([0, 2, 0, -2]);
  expect(weights({ discount: 0.5, centred: false })).toEqual([0, -3.5, 0, -6]);
});

test("substeps cover the data in order, and none is empty", () => {
  expect(substeps([1, 2, 3, 4, 5], 3)).toEqual([[1, 2], [3, 4], [5]]);
  expect(substeps([1, 2], 5)).toEqual([[1], [2]]);
});
