import { mcnemar } from "../../statistics/mcnemar.ts";
import { isWithinMissingLimit, MAX_MISSING_PERCENT } from "../missing-scores.ts";
import type { Comparison, ScoreComparison } from "./comparison.ts";
import { formatPairedTest } from "./tables.ts";

interface RegressionGateOptions {
  /** The largest two-sided p-value at which a drop counts as a regression. At 1, every drop counts. */
  readonly alpha: number;
  /** The largest drop that still passes, in the score's own units. */
  readonly tolerance: number;
  /** The scorers to check. By default, all of the baseline's scorers. */
  readonly scorers?: readonly string[];
}

export interface RegressionGateResult {
  readonly verdict: "passed" | "regressed" | "inconclusive";
  readonly reasons: string[];
}

/** Tolerance for rounding, so that a drop of exactly `tolerance` passes. */
const SLACK = 1e-12;

/** The regression gate. It passes only if the comparison could have detected a regression and found none. */
export function gate(comparison: Comparison, rules: RegressionGateOptions): RegressionGateResult {
  const scores = new Map(Object.entries(comparison.scores));
  const drops: string[] = [];
  const doubts = [comparison.baseline, comparison.candidate]
    .filter(({ status }) => status !== "succeeded")
    .map(({ id, status }) => `${id} is ${status}.`);

  for (const name of rules.scorers ?? [...scores.keys(), ...comparison.missing_scores]) {
    const score = scores.get(name);
    if (!score) doubts.push(`${name} is not a scorer of both runs.`);
    else if (!score.same_scorer) doubts.push(`${name} is not the same scorer in both runs.`);
    else if (dropped(score, rules)) drops.push(describeDrop(name, score));
    else doubts.push(...reasonsInconclusive(name, score, rules));
  }
  const verdict = drops.length > 0 ? "regressed" : doubts.length > 0 ? "inconclusive" : "passed";
  return { verdict, reasons: [...drops, ...doubts] };
}

function dropped({ delta, p_value }: ScoreComparison, { alpha, tolerance }: RegressionGateOptions): boolean {
  return delta !== null && p_value !== null && -delta > tolerance + SLACK && p_value <= alpha;
}

function describeDrop(name: string, score: ScoreComparison): string {
  const { delta, p } = formatPairedTest(score);
  return `${name} changed by ${delta} (p = ${p}).`;
}

function reasonsInconclusive(
  name: string,
  { n, missing_share }: ScoreComparison,
  { alpha }: RegressionGateOptions,
): string[] {
  if (n === 0) return [`${name} has no row that both runs scored.`];
  if (mcnemar(0, n) > alpha) return [`${name} has too few rows (${n}) for any drop to be significant.`];
  if (isWithinMissingLimit(missing_share, 1)) return [];
  const share = `${Number((100 * missing_share).toFixed(1))}%`;
  return [`${name} is missing from one run or both on ${share} of the rows. The limit is ${MAX_MISSING_PERCENT}.`];
}
