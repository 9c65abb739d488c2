import type { Tokens } from "../../chat/tokens.ts";
import { plainText } from "../../scoring/scorers/text.ts";
import { knownMean } from "../../statistics/moments.ts";
import type { TrainingMetrics } from "../metrics.ts";
import { type GroupRewards, isConstant } from "./advantages.ts";
import { answerOf, type Episode } from "./episode.ts";

/** A group of equal rewards is "all good" at or above this value and "all bad" below it, as in tinker-cookbook. */
const GOOD_REWARD = 0.5;

/** Computes episode lengths and entropy. The names follow tinker-cookbook: `ac` is action, and `ob` is observation. */
export function episodeMetrics(episodes: readonly Episode[]): TrainingMetrics {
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

/** Classifies groups by their rewards. Dropped groups count too, so that dropping does not change the curves. */
export function groupMetrics(groups: readonly GroupRewards[]): TrainingMetrics {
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

/** The n-gram length for measuring repetition. Ordinary prose seldom repeats this many tokens in a row. */
const PHRASE_TOKENS = 4;

/** Measures how varied the episodes' last replies are, regardless of reward. Each metric is a fraction from 0 to 1. */
export function replyMetrics(episodes: readonly Episode[]): TrainingMetrics {
  const replies = episodes.flatMap((episode) => {
    const tokens = episode.turns.at(-1)?.action;
    const { output, targets } = answerOf(episode);
    return tokens ? [{ tokens, text: plainText(output, false), target: targets[0] }] : [];
  });
  const copies = new Map<string, number>();
  for (const { text } of replies) copies.set(text, (copies.get(text) ?? 0) + 1);
  const commonest = [...copies.values()].reduce((most, count) => Math.max(most, count), 0);

  return {
    "replies/repetition": knownMean(
      replies.map(({ tokens }) => 1 - (distinctShare(ngrams(tokens, PHRASE_TOKENS)) ?? 1)),
    ),
    "replies/distinct_2": distinctShare(replies.flatMap(({ tokens }) => ngrams(tokens, 2))),
    "replies/frac_commonest": replies.length > 0 ? commonest / replies.length : null,
    "replies/frac_empty": knownMean(replies.map(({ text }) => Number(text === ""))),
    "replies/frac_exact": knownMean(
      replies.map(({ text, target }) => (target ? Number(text === plainText(target, false)) : null)),
    ),
  };
}

function ngrams(tokens: Tokens, n: number): string[] {
  return tokens.slice(n - 1).map((_, start) => tokens.slice(start, start + n).join());
}

function distinctShare(items: readonly string[]): number | null {
  return items.length > 0 ? new Set(items).size / items.length : null;
}
