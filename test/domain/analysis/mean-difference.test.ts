import { expect, test } from "vitest";
import {
  holdOut,
  meanDifferenceOf,
  scoreAlong,
  separationOf,
} from "../../../src/domain/analysis/ops/concept-direction.ts";

test("scores run from -1 at the negative mean to 1 at the positive one, whatever lies across the line", () => {
  const contrast = meanDifferenceOf({ positive: Float32Array.of(5, 1), negative: Float32Array.of(1, 1) });
  expect([...contrast.direction]).toEqual([4, 0]);
  expect([1, 3, 5].map((x) => scoreAlong(contrast, Float32Array.of(x, 9)))).toEqual([-1, 0, 1]);
});

test("accuracy weighs both groups alike, and the effect size is Cohen's d", () => {
  const { accuracy, effect_size } = separationOf({ positive: [1, 3], negative: [-3, -1, -1, 1] });
  expect(accuracy).toBe(0.875);
  expect(effect_size).toBeCloseTo(3 / Math.sqrt(10 / 4));
  expect(separationOf({ positive: [0], negative: [0] })).toEqual({ accuracy: 0.5, effect_size: null });
});

test.each([0.01, 0.5, 0.99])("holding out %d leaves something on both sides, and nothing on both", (share) => {
  const { fitted, heldOut } = holdOut([1, 2, 3, 4], share, 0);
  expect([...fitted, ...heldOut].sort()).toEqual([1, 2, 3, 4]);
  expect(Math.min(fitted.length, heldOut.length)).toBeGreaterThan(0);
});
