import { probabilitiesOf } from "../calibration.ts";
import type { FitTimer } from "../fit-timer.ts";
import { chooseClasses, type ReplyRule } from "./classifier.ts";

type F1Problem = ReplyRule & { readonly balanced: boolean; readonly noise: number };

/** How far a class's logit is raised, as a share of the logarithm of how much rarer it is than the commonest class. */
const RARITY_WEIGHTS = [0, 0.1, 0.2, 0.35, 0.5, 0.75, 1];
/** With several labels to a row, F1 is best at a threshold somewhat below one half. */
const COMMON_SHIFTS = [0, 0.3, 0.6, 1];

/**
 * Finds what to add to the logits so that the replies get the best F1: macro F1 if `balanced`, and otherwise micro F1.
 * It counts the held-out rows' probabilities in place of their labels, of which a rare class has too few to go by.
 */
export async function fitReplyShifts(
  heldOutLogits: readonly Float64Array[],
  counts: Float32Array,
  rule: F1Problem,
  timer: FitTimer,
): Promise<Float32Array> {
  let best = { shifts: new Float32Array(counts.length), f1: 0 };
  if (!rule.balanced && !rule.multiLabel) return best.shifts;
  const commonest = Math.max(...counts);
  for (const common of rule.multiLabel ? COMMON_SHIFTS : [0]) {
    for (const weight of rule.balanced ? RARITY_WEIGHTS : [0]) {
      if (timer.isOutOfTime) break;
      const shifts = counts.map((count) => common + weight * Math.log(commonest / Math.max(1, count)));
      const f1 = await expectedF1(heldOutLogits, shifts, rule, timer);
      if (f1 > best.f1) best = { shifts, f1 };
    }
  }
  return best.shifts;
}

async function expectedF1(
  heldOutLogits: readonly Float64Array[],
  shifts: Float32Array,
  rule: F1Problem,
  timer: FitTimer,
): Promise<number> {
  // F1 is twice the hits over the true and the chosen rows together. For micro F1, all classes share one tally.
  const tallies = rule.balanced ? shifts.length : 1;
  const hits = new Float64Array(tallies);
  const totals = new Float64Array(tallies);
  for (const logits of heldOutLogits) {
    const probabilities = probabilitiesOf(logits, rule.multiLabel, rule.noise);
    for (let c = 0; c < logits.length; c++) {
      totals[c % tallies] = (totals[c % tallies] as number) + (probabilities[c] as number);
    }
    for (const c of chooseClasses(logits, shifts, rule)) {
      hits[c % tallies] = (hits[c % tallies] as number) + (probabilities[c] as number);
      totals[c % tallies] = (totals[c % tallies] as number) + 1;
    }
    if (timer.isOver) await timer.next();
  }
  return hits.reduce((sum, hit, at) => sum + (2 * hit) / (totals[at] || 1), 0) / tallies;
}
