import { meanOf, sumOfSquares } from "../../statistics/moments.ts";

/** Added to the standard deviation, as in TRL, so that nearly equal rewards do not get huge advantages. */
const MIN_SPREAD = 1e-4;

/** One group's rewards. Null is an episode that could not be scored. */
export type GroupRewards = readonly (number | null)[];

/** Whether all the known rewards of a group are equal. Such a group says nothing about which reply is better. */
export function isConstant(rewards: GroupRewards): boolean {
  return new Set(rewards.filter((reward) => reward !== null)).size < 2;
}

/** Returns each reward minus the mean of its group's known rewards, optionally divided by their standard deviation. */
export function groupAdvantages(rewards: GroupRewards, { normalize = false } = {}): (number | null)[] {
  // The mean of equal numbers may be off by a rounding error, which Adam would scale up to a full step.
  if (isConstant(rewards)) return rewards.map((reward) => (reward === null ? null : 0));
  const known = rewards.filter((reward) => reward !== null);
  const mean = meanOf(known);
  const variance = sumOfSquares(known) / (known.length - 1);
  const scale = normalize ? Math.sqrt(variance) + MIN_SPREAD : 1;
  return rewards.map((reward) => (reward === null ? null : (reward - mean) / scale));
}
