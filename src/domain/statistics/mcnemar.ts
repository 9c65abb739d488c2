import { betaCdf, Z_95 } from "./distributions.ts";
import type { ConfidenceInterval } from "./intervals.ts";

/** The two-sided p-value of McNemar's exact test, from the numbers of rows that improved and regressed. */
export function mcnemar(improved: number, regressed: number): number {
  if (Math.abs(improved - regressed) <= 1) return 1;
  const tail = betaCdf(0.5, Math.max(improved, regressed), Math.min(improved, regressed) + 1);
  // Round off floating-point noise, so that 1/128 is reported as exactly 0.0078125.
  return Number((2 * tail).toPrecision(12));
}

/**
 * The 95% interval of the difference between two pass rates on the same `n` rows (Bonett and Price, 2012). One
 * pseudo-count in each direction keeps the interval from shrinking to nothing when few rows changed.
 */
export function passRateDifferenceInterval(improved: number, regressed: number, n: number): ConfidenceInterval {
  const up = (improved + 1) / (n + 2);
  const down = (regressed + 1) / (n + 2);
  const margin = Z_95 * Math.sqrt((up + down - (up - down) ** 2) / (n + 2));
  return [Math.max(-1, up - down - margin), Math.min(1, up - down + margin)];
}
