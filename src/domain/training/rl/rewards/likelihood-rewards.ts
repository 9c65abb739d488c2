import { z } from "zod";
import type { Tokens } from "../../../chat/tokens.ts";
import type { Score } from "../../../scoring/score.ts";
import { scorerOptions } from "../../../scoring/scorers/scorer.ts";
import { meanOf } from "../../../statistics/moments.ts";
import type { Datum } from "../../datum.ts";
import { type Episode, type EpisodeGroup, type EpisodeTurn, hasEmptyReply } from "../episode.ts";

/** What a likelihood reward may ask of the model. */
export interface LogprobSource {
  /** For each datum, the logprob of each target under the weights being trained. */
  policy(data: readonly Datum[]): Promise<readonly (readonly number[])[]>;
  /** Of each token of the action, under the base model with no adapter. */
  base(turn: EpisodeTurn): Promise<readonly number[]>;
  /** The row's target as the model would write it in place of its last reply, with the token that ends it. */
  answerTokens(episode: Episode): Promise<Tokens>;
}

/** A reward that is read from a model's probabilities, and so needs no grader. */
export interface LikelihoodReward<Schema extends z.ZodType = z.ZodType> {
  /** From `scorerOptions`. */
  readonly options: Schema;
  readonly needsTarget: boolean;
  /** One value an episode. Each has a reply that is not empty, and a target if one is needed. */
  score(episodes: readonly Episode[], options: z.output<Schema>, model: LogprobSource): Promise<number[]>;
}

/** Infers the type of `options` in `score`. */
export function defineReward<Schema extends z.ZodType>(reward: LikelihoodReward<Schema>): LikelihoodReward<Schema> {
  return reward;
}

/** In nats a token. A blind guess among 250,000 tokens gets -12.4. */
const NOTHING_TO_COMPARE = -20;

/**
 * What an empty reply gets, given what the rest of its group got. Stopping at once can be very likely, so it must not
 * be scored like the others; and a fixed floor that is sure to be lowest would drown the differences between them.
 */
export function emptyReplyReward(others: readonly number[]): number {
  const finite = others.filter(Number.isFinite);
  return finite.length === 0 ? NOTHING_TO_COMPARE : Math.min(...finite) - 1;
}

/** Minus the mean NLL of the tokens that the policy wrote, given what it had read. */
export const inverseLoss = defineReward({
  options: scorerOptions("inverse_loss", {
    under: z.enum(["policy", "base"]).default("policy").describe("The weights being trained, or the frozen base model"),
  }),
  needsTarget: false,
  score: (episodes, { under }, model) =>
    Promise.all(
      episodes.map(async ({ turns }) => {
        // The sampler was the policy, so its logprobs need no second pass.
        const written = turns.map((turn) => (under === "policy" ? turn.logprobs : model.base(turn)));
        return meanOf((await Promise.all(written)).flat());
      }),
    ),
});

/**
 * ln(coverage) - CE. CE is the mean cross-entropy of the answer's tokens under the logits that the reply produced,
 * position by position, and coverage is min(1, reply length / answer length). Multiplying -CE by the coverage would
 * bring a short reply nearer to 0, the best reward.
 */
export const answerCoverage = defineReward({
  options: scorerOptions("answer_coverage", {}),
  needsTarget: true,
  async score(episodes, _, model) {
    const overlaps = await Promise.all(
      episodes.map(async (episode) => {
        const turn = episode.turns.at(-1);
        if (!turn) throw new Error("An episode without a reply cannot be scored.");
        const answer = await model.answerTokens(episode);
        const covered = answer.slice(0, turn.action.length);
        return {
          datum: coverageDatum(turn, covered),
          length: covered.length,
          coverage: covered.length / answer.length,
        };
      }),
    );
    const logprobs = await model.policy(overlaps.map(({ datum }) => datum));
    return overlaps.map(({ length, coverage }, i) => Math.log(coverage) + meanOf(logprobs[i]?.slice(-length) ?? []));
  },
});

/** The model reads its own reply, and is scored on the answer's token at each of the reply's positions. */
function coverageDatum({ observation, action }: EpisodeTurn, answer: Tokens): Datum {
  const prompt = observation.slice(1);
  return {
    input: [...observation, ...action.slice(0, answer.length - 1)],
    targets: [...prompt, ...answer],
    weights: [...prompt.map(() => 0), ...answer.map(() => 1)],
  };
}

/** The rewards that are not eval scorers. Each key is the `type` in its definition's options. */
export const LIKELIHOOD_REWARDS = {
  inverse_loss: inverseLoss,
  answer_coverage: answerCoverage,
};

type LikelihoodType = keyof typeof LIKELIHOOD_REWARDS;
export type LikelihoodOptions = z.output<(typeof LIKELIHOOD_REWARDS)[LikelihoodType]["options"]>;

export function likelihoodRewardOf({ type }: LikelihoodOptions): LikelihoodReward {
  return LIKELIHOOD_REWARDS[type];
}

/** Asks the model about all the groups at once, then puts each empty reply below the rest of its own group. */
export async function likelihoodScores(
  groups: readonly EpisodeGroup[],
  options: LikelihoodOptions,
  model: LogprobSource,
): Promise<Map<Episode, Score>> {
  const reward = likelihoodRewardOf(options);
  const lacksTarget = ({ problem }: Episode): boolean => reward.needsTarget && !problem.target?.trim();
  const answered = groups.flat().filter((episode) => !lacksTarget(episode) && !hasEmptyReply(episode));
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
