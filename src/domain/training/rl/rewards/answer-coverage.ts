import type { Tokens } from "../../../chat/tokens.ts";
import { scorerOptions } from "../../../scoring/scorers/scorer.ts";
import { meanOf } from "../../../statistics/moments.ts";
import type { Datum } from "../../datum.ts";
import type { Turn } from "../episode.ts";
import { defineReward } from "./likelihood-reward.ts";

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
        return { datum: answerAlong(turn, covered), length: covered.length, coverage: covered.length / answer.length };
      }),
    );
    const logprobs = await model.policy(overlaps.map(({ datum }) => datum));
    return overlaps.map(({ length, coverage }, i) => Math.log(coverage) + meanOf(logprobs[i]?.slice(-length) ?? []));
  },
});

/** The model reads its own reply, and is scored on the answer's token at each of the reply's positions. */
function answerAlong({ observation, action }: Turn, answer: Tokens): Datum {
  const prompt = observation.slice(1);
  return {
    input: [...observation, ...action.slice(0, answer.length - 1)],
    targets: [...prompt, ...answer],
    weights: [...prompt.map(() => 0), ...answer.map(() => 1)],
  };
}
