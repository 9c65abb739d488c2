import { betaCdf, Z_95 } from "./distributions.ts";
import type { Interval } from "./intervals.ts";

/** McNemar's exact two-sided test: the chance of a split this uneven if each flip were a fair coin's. */
export function mcnemar(improved: number, regressed: number): number {
  if (Math.abs(improved - regressed) <= 1) return 1;
  const tail = betaCdf(0.5, Math.max(improved, regressed), Math.min(improved, regressed) + 1);
  // The last digits are noise, which would keep 1/128 from reading 0.0078125.
  return Number((2 * tail).toPrecision(12));
}

/**
 * For the difference between two pass rates on the same `n` rows (Bonett and Price, 2012). One imagined flip each way
 * keeps it honest with few flips, where the usual interval shrinks to nothing.
 */
export function passRateDifferenceInterval(improved: number, regressed: number, n: number): Interval {
  const up = (improved + 1) / (n + 2);
  const down = (regressed + 1) / (n + 2);
  const margin = Z_95 * Math.sqrt((up + down - (up - down) ** 2) / (n + 2));
  return [Math.max(-1, up - down - margin), Math.min(1, up - down + margin)];
}
