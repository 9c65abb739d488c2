import { knownMean } from "../../statistics/moments.ts";
import type { Metrics } from "../metrics.ts";
import { type GroupRewards, isConstant } from "./advantages.ts";
import type { Episode } from "./episode.ts";

/** The cookbook's line between a constant group that is all good and one that is all bad. */
const GOOD_REWARD = 0.5;

/** What the policy wrote, whatever it earned. Names follow tinker-cookbook's: `ac` is action, and `ob` observation. */
export function episodeMetrics(episodes: readonly Episode[]): Metrics {
  const turns = episodes.flatMap((episode) => episode.turns);
  const logprobs = turns.flatMap((turn) => turn.logprobs);
  return {
    "env/all/total_episodes": episodes.length,
    "env/all/total_turns": turns.length,
    "env/all/total_ac_tokens": logprobs.length,
    "env/all/total_ob_tokens": turns.reduce((sum, { observation }) => sum + observation.length, 0),
    "env/all/turns_per_episode": turns.length / episodes.length,
    "env/all/ac_tokens_per_turn": knownMean(turns.map(({ action }) => action.length)),
    "env/all/ob_tokens_per_turn": knownMean(turns.map(({ observation }) => observation.length)),
    "env/all/frac_truncated": knownMean(episodes.map(({ truncated }) => Number(truncated))),
    "optim/entropy": knownMean(logprobs.map((logprob) => -logprob)),
  };
}

/** Over every group, dropped or not, so that dropping does not move the reward curve. */
export function groupMetrics(groups: readonly GroupRewards[]): Metrics {
  const scored = groups.filter((rewards) => rewards.some((reward) => reward !== null));
  const share = (holds: (rewards: GroupRewards) => boolean): number | null =>
    knownMean(scored.map((rewards) => Number(holds(rewards))));
  const isGood = (rewards: GroupRewards): boolean => (knownMean(rewards) ?? 0) >= GOOD_REWARD;
  return {
    "env/all/by_group/frac_mixed": share((rewards) => !isConstant(rewards)),
    "env/all/by_group/frac_all_good": share((rewards) => isConstant(rewards) && isGood(rewards)),
    "env/all/by_group/frac_all_bad": share((rewards) => isConstant(rewards) && !isGood(rewards)),
  };
}
