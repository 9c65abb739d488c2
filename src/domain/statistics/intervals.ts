import type { ScoreSummary } from "../runs/results.ts";
import { student95, Z_95 } from "./distributions.ts";
import { meanOf, standardError } from "./moments.ts";

export type ConfidenceInterval = [low: number, high: number];

/**
 * The mean of independent values, with its 95% interval. Binary values get Wilson's interval, which stays accurate near
 * 0 and 1, and other values get Student's t interval.
 */
export function summarise(values: readonly number[]): ScoreSummary {
  const n = values.length;
  if (n === 0) return { mean: null, ci95: null, n };
  const mean = meanOf(values);
  if (values.every(isPassOrFail)) return { mean, ci95: wilson(mean, n), n };
  if (n === 1) return { mean, ci95: null, n };
  const margin = student95(n - 1) * standardError(values);
  return { mean, ci95: [mean - margin, mean + margin], n };
}

export function isPassOrFail(value: number): boolean {
  return value === 0 || value === 1;
}

export function wilson(share: number, n: number): ConfidenceInterval {
  const centre = (n * share + Z_95 ** 2 / 2) / (n + Z_95 ** 2);
  const margin = (Z_95 * Math.sqrt(n * share * (1 - share) + Z_95 ** 2 / 4)) / (n + Z_95 ** 2);
  return [share === 0 ? 0 : centre - margin, share === 1 ? 1 : centre + margin];
}
