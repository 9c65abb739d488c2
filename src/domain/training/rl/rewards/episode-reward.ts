import type { Score } from "../../../scoring/score.ts";
import { knownMean } from "../../../statistics/moments.ts";
import type { TrainingMetrics } from "../../metrics.ts";

export interface EpisodeReward {
  /** The finite weighted sum of the rewards, or null for an unscored episode, which must not be trained on. */
  readonly total: number | null;
  /** The unweighted value of each reward, by name. */
  readonly parts: Readonly<Record<string, number | null>>;
  /** Whether the episode passed every reward that has a pass threshold. It is undefined if no reward has one. */
  readonly passed?: boolean;
  /** Why an episode has no total reward. */
  readonly error: string | null;
}

export interface RewardComponent extends Pick<Score, "value" | "reason"> {
  readonly name: string;
  readonly weight: number;
  /** The lowest value that counts as a pass, or null if the reward has no such threshold. */
  readonly pass: number | null;
}

/** Sums weighted rewards. A failed one makes the total null, as 0 would teach the model to game grader failures. */
export function sumRewards(given: readonly RewardComponent[]): EpisodeReward {
  const parts = Object.fromEntries(given.map((part) => [part.name, faultOf(part) ? null : part.value]));
  const counted = given.filter(({ weight }) => weight !== 0);
  const faults = counted.flatMap((part) => faultOf(part) ?? []);
  if (faults.length > 0) return { total: null, parts, error: faults.join(" ") };
  const total = counted.reduce((sum, { weight, value }) => sum + weight * (value ?? 0), 0);
  const marks = counted.flatMap(({ weight, pass, value }) => (weight > 0 && pass !== null ? (value ?? 0) >= pass : []));
  const passed = marks.length > 0 ? marks.every(Boolean) : undefined;
  // The total must be finite in float32, because back ends hold advantages in that type.
  if (Number.isFinite(Math.fround(total))) return { total, parts, passed, error: null };
  return { total: null, parts, error: `The rewards add up to ${total}, which is too large to train on.` };
}

export function faultOf({ name, value, reason = "It gave no score." }: RewardComponent): string | undefined {
  if (value === null) return `${name}: ${reason}`;
  return Number.isFinite(value) ? undefined : `${name}: It gave ${value}.`;
}

/** Returns the mean of each reward over the episodes that have a value for it, and the number of unscored episodes. */
export function rewardMetrics(rewards: readonly EpisodeReward[]): TrainingMetrics {
  const names = new Set(rewards.flatMap(({ parts }) => Object.keys(parts)));
  const byName = [...names].map((name) => [
    `env/all/reward/${name}`,
    knownMean(rewards.map(({ parts }) => parts[name])),
  ]);
  return {
    "env/all/reward/total": knownMean(rewards.map(({ total }) => total)),
    "env/all/reward/failed": rewards.filter(({ total }) => total === null).length,
    "env/all/reward/passed": knownMean(rewards.map(({ passed }) => (passed === undefined ? null : Number(passed)))),
    ...Object.fromEntries(byName),
  };
}
