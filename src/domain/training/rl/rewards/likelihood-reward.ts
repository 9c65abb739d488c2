import type { z } from "zod";
import type { Tokens } from "../../../chat/tokens.ts";
import type { Datum } from "../../datum.ts";
import type { Episode, Turn } from "../episode.ts";

/** What a likelihood reward may ask of the model. */
export interface RewardModel {
  /** For each datum, the logprob of each target under the weights being trained. */
  policy(data: readonly Datum[]): Promise<readonly (readonly number[])[]>;
  /** Of each token of the action, under the base model with no adapter. */
  base(turn: Turn): Promise<readonly number[]>;
  /** The row's target as the model would write it in place of its last reply, with the token that ends it. */
  answerTokens(episode: Episode): Promise<Tokens>;
}

/** A reward that is read from a model's probabilities, and so needs no grader. */
export interface LikelihoodReward<Schema extends z.ZodType = z.ZodType> {
  /** From `scorerOptions`. */
  readonly options: Schema;
  readonly needsTarget: boolean;
  /** One value an episode. Each has a reply that is not empty, and a target if one is needed. */
  score(episodes: readonly Episode[], options: z.output<Schema>, model: RewardModel): Promise<number[]>;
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
