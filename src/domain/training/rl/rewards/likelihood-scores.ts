import type { Score } from "../../../scoring/score.ts";
import type { Episode, Group } from "../episode.ts";
import { isEmpty } from "./answer.ts";
import { emptyReplyReward, type RewardModel } from "./likelihood-reward.ts";
import { type LikelihoodOptions, likelihoodRewardOf } from "./rewards.ts";

/** Asks the model about all the groups at once, then puts each empty reply below the rest of its own group. */
export async function likelihoodScores(
  groups: readonly Group[],
  options: LikelihoodOptions,
  model: RewardModel,
): Promise<Map<Episode, Score>> {
  const reward = likelihoodRewardOf(options);
  const lacksTarget = ({ problem }: Episode): boolean => reward.needsTarget && !problem.target?.trim();
  const answered = groups.flat().filter((episode) => !lacksTarget(episode) && !isEmpty(episode));
  const values = answered.length > 0 ? await reward.score(answered, options, model) : [];
  const measured = new Map(answered.map((episode, i) => [episode, values[i] ?? Number.NaN]));

  const scores = new Map<Episode, Score>();
  for (const group of groups) {
    const last = emptyReplyReward(group.flatMap((episode) => measured.get(episode) ?? []));
    for (const episode of group) {
      const unscored = { value: null, reason: "The row has no target." };
      scores.set(episode, lacksTarget(episode) ? unscored : { value: measured.get(episode) ?? last });
    }
  }
  return scores;
}
