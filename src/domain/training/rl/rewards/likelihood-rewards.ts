import { z } from "zod";
import type { Tokens } from "../../../chat/tokens.ts";
import type { Score } from "../../../scoring/score.ts";
import { scorerOptions } from "../../../scoring/scorers/scorer.ts";
import { meanOf } from "../../../statistics/moments.ts";
import type { Datum } from "../../datum.ts";
import { answerOf, type Episode, type EpisodeGroup, type EpisodeTurn } from "../episode.ts";

/** The logprobs and tokens that a likelihood reward can request from the model. */
export interface LogprobSource {
  /** For each datum, the logprob of each target under the weights being trained. */
  policy(data: readonly Datum[]): Promise<readonly (readonly number[])[]>;
  /** The logprob of each token of a turn's action, under the base model with no adapter. */
  base(turn: EpisodeTurn): Promise<readonly number[]>;
  /** The tokens of the row's target, rendered in place of the last reply and including the stop token. */
  answerTokens(episode: Episode): Promise<Tokens>;
}

/** A reward that is computed from a model's logprobs, and so needs no grader. */
export interface LikelihoodReward<Schema extends z.ZodType = z.ZodType> {
  /** The schema of the reward's keys in a spec, built with `scorerOptions`. */
  readonly options: Schema;
  readonly needsTarget: boolean;
  /** Returns a value for each episode. Each has a non-empty reply, and a target if the reward needs one. */
  score(episodes: readonly Episode[], options: z.output<Schema>, model: LogprobSource): Promise<number[]>;
}

/** Returns the reward unchanged. It lets TypeScript infer the type of `options` in `score`. */
function defineReward<Schema extends z.ZodType>(reward: LikelihoodReward<Schema>): LikelihoodReward<Schema> {
  return reward;
}

/** An empty reply's reward if its group has no other. A uniform guess among 250,000 tokens gets -12.4 nats. */
const NOTHING_TO_COMPARE = -20;

/**
 * Returns the reward for an empty reply: 1 less than the lowest in its group. Stopping at once can be very likely, so
 * an empty reply must not be scored like the others. A fixed value that is sure to be lowest would swamp the
 * differences between the other replies.
 */
function emptyReplyReward(others: readonly number[]): number {
  const finite = others.filter(Number.isFinite);
  return finite.length === 0 ? NOTHING_TO_COMPARE : Math.min(...finite) - 1;
}

/** A reward of minus the mean NLL of the tokens that the policy sampled. */
const inverseLoss = defineReward({
  options: scorerOptions("inverse_loss", {
    under: z.enum(["policy", "base"]).default("policy").describe("The weights being trained, or the frozen base model"),
  }),
  needsTarget: false,
  score: (episodes, { under }, model) =>
    Promise.all(
      episodes.map(async ({ turns }) => {
        // The policy's logprobs were recorded during sampling, so they need no second forward pass.
        const written = turns.map((turn) => (under === "policy" ? turn.logprobs : model.base(turn)));
        return meanOf((await Promise.all(written)).flat());
      }),
    ),
});

/**
 * A reward of ln(coverage) - CE. CE is the mean cross-entropy of the answer's tokens under the logits that the reply
 * produced, position by position, and coverage is min(1, reply length / answer length). Multiplying -CE by the coverage
 * instead would bring a short reply nearer to 0, the best reward.
 */
const answerCoverage = defineReward({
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

/** Builds a datum whose input is the policy's reply, and whose targets are the answer's tokens in its place. */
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

/** Scores all the groups' episodes in one batch, and then ranks each empty reply below the rest of its group. */
export async function likelihoodScores(
  groups: readonly EpisodeGroup[],
  options: LikelihoodOptions,
  model: LogprobSource,
): Promise<Map<Episode, Score>> {
  const reward = likelihoodRewardOf(options);
  const lacksTarget = ({ problem }: Episode): boolean => reward.needsTarget && !problem.target?.trim();
  const answered = groups.flat().filter((episode) => !lacksTarget(episode) && answerOf(episode).output.trim() !== "");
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
