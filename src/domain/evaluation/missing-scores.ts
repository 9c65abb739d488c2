/**
 * The limit on how many samples may lack a score. Failures are seldom random: the rows that time out or that a judge
 * cannot grade are often the hard ones, so the mean of the rest overrates the model.
 */

import type { EvalResult } from "../runs/results.ts";

/** With this share of scores missing, a 20-point drop on 200 rows is still significant in the worst case. */
const MAX_MISSING_SHARE = 0.05;
export const MAX_MISSING_PERCENT = `${100 * MAX_MISSING_SHARE}%`;

/** A run is never stopped for fewer missing scores than this, which may come from a brief outage and cost little. */
const MIN_MISSING_TO_STOP = 20;
/** Tolerance for rounding, so that a share of exactly the limit is accepted. */
const SLACK = 1e-9;

/** Whether few enough samples failed or went unscored. Rows without a target count in neither `missing` nor `total`. */
export function isWithinMissingLimit(missing: number, total: number): boolean {
  return missing <= MAX_MISSING_SHARE * total + SLACK;
}

/** Whether to stop a run early, because it can no longer stay within the limit or most of its samples lack a score. */
export function shouldStop(missing: number, finished: number, planned: number): boolean {
  return missing >= MIN_MISSING_TO_STOP && (!isWithinMissingLimit(missing, planned) || missing > finished / 2);
}

/** How many samples a scorer should have scored, and how many of those it did not. */
export function missingOf({ counts, outcomes }: EvalResult, scorer: string): { missing: number; total: number } {
  const { unscored, untargeted = 0 } = outcomes?.[scorer] ?? { unscored: counts.unscored };
  return {
    missing: counts.failed + unscored - untargeted,
    total: counts.scored + counts.unscored + counts.failed - untargeted,
  };
}

/** Sets to null each mean that has too many missing scores. Runs stored by earlier releases may have such means. */
export function withoutUnreliableMeans(result: EvalResult): EvalResult {
  const scores = Object.entries(result.scores).map(([scorer, score]) => {
    const { missing, total } = missingOf(result, scorer);
    return [scorer, isWithinMissingLimit(missing, total) ? score : { ...score, mean: null, ci95: null }];
  });
  return { ...result, scores: Object.fromEntries(scores) };
}
