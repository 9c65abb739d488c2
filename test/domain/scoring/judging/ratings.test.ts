import { expect, test } from "vitest";
import { readRating } from "../../../../src/domain/scoring/judging/agreement.ts";

test("a rating may have a decimal comma, unless that could mark thousands or a list", () => {
  const read = (cell) => readRating(cell, "exact");
  expect(["0,5", "3,25", " 0.5 "].map(read)).toEqual([0.5, 3.25, 0.5]);
  expect(["1,000", "1,2,3", "1, 2"].map(read)).toEqual([undefined, undefined, undefined]);
});
