import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Pcg64 } from "../../../src/domain/random.ts";
import { student95 } from "../../../src/domain/statistics/distributions.ts";
import { mcnemar, passRateDifferenceInterval } from "../../../src/domain/statistics/mcnemar.ts";
import { pairedTest } from "../../../src/domain/statistics/paired.ts";

const times = (count, pair) => Array.from({ length: count }, () => pair);

it("gives Student's percentiles as the tables do", () => {
  expect([1, 4, 30, 1e6].map((df) => student95(df).toFixed(4))).toEqual(["12.7062", "2.7764", "2.0423", "1.9600"]);
});

describe("pass-or-fail scores", () => {
  it("get the p-value that exact counting gives, also where 2^n overflows", () => {
    for (const [few, many] of [
      [0, 0],
      [0, 1],
      [3, 3],
      [0, 8],
      [2, 9],
      [152, 209],
      [1400, 1600],
    ]) {
      let [ways, tail] = [1n, 1n];
      for (let k = 1; k <= few; k++) {
        ways = (ways * BigInt(few + many - k + 1)) / BigInt(k);
        tail += ways;
      }
      const exact = Math.min(1, Number((2n * tail * 10n ** 30n) >> BigInt(few + many)) / 1e30);
      expect(mcnemar(few, many) / exact).toBeCloseTo(1, 9);
      expect(mcnemar(many, few)).toBe(mcnemar(few, many));
    }
  });

  it("get an interval that holds the difference, and has a width even with no flips", () => {
    fc.assert(
      fc.property(fc.nat(40), fc.nat(40), fc.integer({ min: 1, max: 200 }), (up, down, same) => {
        const n = up + down + same;
        const [low, high] = passRateDifferenceInterval(up, down, n);
        return low >= -1 && low < (up - down) / n && (up - down) / n < high && high <= 1;
      }),
      { seed: 1 },
    );
  });
});

const testOf = (pairs) => pairedTest(...[0, 1].map((run) => Float64Array.from(pairs, (pair) => pair[run])));

describe("graded scores", () => {
  const graded = (n) => {
    const random = new Pcg64(1);
    return Array.from({ length: n }, () => [random.random(), random.random() + 0.01]);
  };

  it("give the same answer in any order of rows", async () => {
    const pairs = graded(50);
    const { ci95, p_value, test } = await testOf(pairs);
    expect(test).toBe("bootstrap");
    expect(await testOf(pairs.toReversed())).toMatchObject({ ci95, p_value });
  });

  it("get the normal interval from 100,000 rows", async () => {
    const { delta, ci95 } = await testOf(graded(100_000));
    const margin = 1.96 * Math.sqrt(1 / 6 / 100_000);
    expect((delta - ci95[0]) / margin).toBeCloseTo(1, 1);
    expect((ci95[1] - delta) / margin).toBeCloseTo(1, 1);
  });

  it.each([1, 2, 5])("are not called significant on %i changed rows", async (count) => {
    const { p_value, ci95 } = await testOf(times(count, [0.2, 0.7]));
    expect(p_value).toBeGreaterThan(0.05);
    expect(ci95[0]).toBeLessThanOrEqual(0);
  });

  it("count neither rounding as a change, nor no change as certainty", async () => {
    const result = await testOf([...times(20, [0.1 + 0.2, 0.3]), [0.9, 0.9]]);
    expect(result).toMatchObject({ delta: 0, improved: 0, regressed: 0, p_value: 1 });
    expect(result.ci95[1]).toBeGreaterThan(0.01);
  });
});
