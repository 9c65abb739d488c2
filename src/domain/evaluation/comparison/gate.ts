import { mcnemar } from "../../statistics/mcnemar.ts";
import { MAX_MISSING_PERCENT, scoreStands } from "../missing-scores.ts";
import type { Comparison, ScoreComparison } from "./comparison.ts";
import { writtenTest } from "./tables.ts";

export interface GateRules {
  /** The largest two-sided p-value that counts. At 1, every drop does. */
  readonly alpha: number;
  /** A drop of this much or less passes, in the score's own units. */
  readonly tolerance: number;
  /** All of the baseline's by default. */
  readonly scorers?: readonly string[];
}

export interface Gate {
  readonly verdict: "passed" | "regressed" | "inconclusive";
  readonly reasons: string[];
}

/** So that a drop of exactly the tolerance is not failed by rounding. */
const SLACK = 1e-12;

/** Passes only if a regression could have been seen, and was not. */
export function gate(comparison: Comparison, rules: GateRules): Gate {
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
    else doubts.push(...blindSpots(name, score, rules));
  }
  const verdict = drops.length > 0 ? "regressed" : doubts.length > 0 ? "inconclusive" : "passed";
  return { verdict, reasons: [...drops, ...doubts] };
}

function dropped({ delta, p_value }: ScoreComparison, { alpha, tolerance }: GateRules): boolean {
  return delta !== null && p_value !== null && -delta > tolerance + SLACK && p_value <= alpha;
}

function describeDrop(name: string, score: ScoreComparison): string {
  const { delta, p } = writtenTest(score);
  return `${name} changed by ${delta} (p = ${p}).`;
}

function blindSpots(name: string, { n, missing_share }: ScoreComparison, { alpha }: GateRules): string[] {
  if (n === 0) return [`${name} has no row that both runs scored.`];
  if (mcnemar(0, n) > alpha) return [`${name} has too few rows (${n}) for any drop to be significant.`];
  if (scoreStands(missing_share, 1)) return [];
  const share = `${Number((100 * missing_share).toFixed(1))}%`;
  return [`${name} is missing from one run or both on ${share} of the rows. The limit is ${MAX_MISSING_PERCENT}.`];
}
