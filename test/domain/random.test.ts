import { expect, test } from "vitest";
import { Pcg64 } from "../../src/domain/random.ts";

test.each([
  [0, 10, [4, 6, 2, 7, 3, 5, 9, 0, 8, 1]],
  [1, 10, [8, 4, 7, 0, 1, 2, 5, 9, 6, 3]],
  [42, 10, [5, 6, 0, 7, 3, 2, 4, 9, 1, 8]],
  [0, 1000, [459, 206, 222, 162, 711, 814, 350, 890, 518, 264]],
  [4294967297, 100, [64, 9, 16, 11, 44, 78, 41, 10, 4, 32]],
])("seed %i permutes %i items as numpy does", (seed, length, start) => {
  expect(new Pcg64(seed).permutation(length).slice(0, 10)).toEqual(start);
});

test("a list of seeds gives numpy's stream", () => {
  expect(new Pcg64([1, 2, 3, 4, 5]).random()).toBe(0.516890162668878);
});
