/** The uncertainty of a score that is not a plain mean of independent rows, found by leaving out one group at a time. */

import { TimeSlice } from "../event-loop.ts";
import { CorpusTotals, type CountTable } from "./corpus.ts";
import { student95, Z_95 } from "./distributions.ts";
import { type ConfidenceInterval, wilson } from "./intervals.ts";
import { standardError, sum } from "./moments.ts";

/** Rows in independent groups, which lie one after another. Group i ends before `rows[ends[i]]`. */
export interface RowGroups {
  readonly rows: Int32Array;
  readonly ends: Int32Array;
}

export interface JackknifeEstimate {
  /** The score of all the rows. */
  readonly value: number;
  /** How far `value` is expected to fall short of the true score, as macro F1 does over small classes. */
  readonly shortfall: number;
  /** Tukey's pseudo-value for each group. The standard error of their mean is that of the score. */
  readonly pseudoValues: Float64Array;
  /** How many groups have a bearing on the score. */
  readonly groups: number;
  /**
   * Each row's share of the score, where that is known. Pseudo-values show no uncertainty in a rare class whose few rows
   * are all right or all wrong, so these set the least uncertainty that is believed.
   */
  readonly weights: Float64Array;
}

export function jackknifeMean(values: ArrayLike<number>, { rows, ends }: RowGroups): JackknifeEstimate {
  const sumOf = (start: number, end: number): number =>
    rows.subarray(start, end).reduce((total, row) => total + (values[row] as number), 0);
  const total = sumOf(0, rows.length);
  const value = total / rows.length;
  const pseudoValues = Float64Array.from(ends, (end, group) => {
    const start = ends[group - 1] ?? 0;
    return pseudoValue(value, (total - sumOf(start, end)) / (rows.length - (end - start)), ends.length);
  });
  return {
    value,
    shortfall: 0,
    pseudoValues,
    groups: ends.length,
    weights: new Float64Array(rows.length).fill(1 / rows.length),
  };
}

export async function jackknifeCorpus(table: CountTable, { rows, ends }: RowGroups): Promise<JackknifeEstimate> {
  const slice = new TimeSlice();
  const totals = new CorpusTotals(table);
  for (const row of rows) {
    if (slice.isOver) await slice.next();
    totals.add(row);
  }
  const sums = totals.sums();
  const value = table.metric.score(sums);
  const pseudoValues = new Float64Array(ends.length);
  const weights = new Float64Array(rows.length);
  let counted = 0;
  for (const [group, end] of ends.entries()) {
    const start = ends[group - 1] ?? 0;
    const members = rows.subarray(start, end);
    const without = [...sums];
    for (const row of members) {
      if (slice.isOver) await slice.next();
      totals.remove(row, without);
    }
    pseudoValues[group] = pseudoValue(value, table.metric.score(without), ends.length);
    for (const row of members) totals.add(row);
    for (let at = start; at < end; at++) weights[at] = totals.weightOf(rows[at] as number, sums);
    if (members.some((row) => !table.isEmpty(row))) counted++;
  }
  const shortfall = table.metric.shortfall?.(sums) ?? 0;
  return { value, shortfall, pseudoValues, groups: counted || ends.length, weights };
}

function pseudoValue(ofAll: number, withoutGroup: number, groups: number): number {
  return groups === 1 ? ofAll : ofAll + (groups - 1) * (ofAll - withoutGroup);
}

/** A smaller standard error is rounding error. */
const NO_ERROR = 1e-9;

/**
 * The 95% interval of a score from 0 to 1. It is Wilson's interval for the number of pass-or-fail rows that would give
 * the same standard error (Korn and Graubard, 1998), so it stays in range, and has a width even if every row is right.
 */
export function boundedInterval(estimate: JackknifeEstimate): ConfidenceInterval {
  const { value, shortfall, pseudoValues, groups, weights } = estimate;
  if (groups < 2) return wilson(value, 1);
  const error = (standardError(pseudoValues) * student95(groups - 1)) / Z_95;
  const variance = value * (1 - value);
  const maxRows = 1 / sum(weights.map((weight) => weight ** 2));
  const rows = Math.min(maxRows, error > NO_ERROR && variance > 0 ? variance / error ** 2 : groups);
  const [low, high] = wilson(value + shortfall, rows);
  return [Math.min(low, value), high];
}

/** Student's 95% interval of a score of any range. Null for a single group. */
export function studentInterval({ value, pseudoValues, groups }: JackknifeEstimate): ConfidenceInterval | null {
  if (groups < 2) return null;
  const margin = student95(groups - 1) * standardError(pseudoValues);
  return [value - margin, value + margin];
}
