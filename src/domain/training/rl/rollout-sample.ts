import { z } from "zod";
import { textOf } from "../../chat/message.ts";
import type { EpisodeGroup } from "./episode.ts";
import type { OnPolicySpec } from "./on-policy-spec.ts";

/** An episode as a run stores it, and as `GET /v1/runs/{id}/samples` lists it. */
export const rolloutSampleSchema = z.object({
  index: z.int().describe("(step * batch_size + group) * group_size + the place in the group"),
  step: z.int(),
  group: z.int().describe("The group's index within the step"),
  row_id: z.int(),
  messages: z.array(z.looseObject({ role: z.string(), content: z.unknown() })).describe("The whole chat"),
  output: z.string().describe("The last reply, without its reasoning"),
  target: z.string().nullable(),
  turns: z.int(),
  tokens: z.int().describe("The number of tokens that the policy sampled"),
  truncated: z.boolean(),
  reward: z.number().nullable().describe("Null if it could not be scored, and in distillation"),
  rewards: z.record(z.string(), z.number().nullable()).describe("The unweighted value of each reward, by name"),
  advantage: z.number().nullable().describe("The advantage before any KL penalty. Null if the reward is null"),
  error: z.string().nullable().describe("Why there is no reward"),
});
export type RolloutSample = z.infer<typeof rolloutSampleSchema>;

/** The reward and advantage of an episode, as they are stored with its rollout. */
export type RolloutReward = Pick<RolloutSample, "reward" | "rewards" | "advantage" | "error">;

export type RolloutBatchShape = Pick<OnPolicySpec, "batch_size" | "group_size">;

/** Returns the index of a step's first rollout. A short batch leaves a gap, so that the index needs no look-up. */
export function firstIndexOf(step: number, { batch_size, group_size }: RolloutBatchShape): number {
  return step * batch_size * group_size;
}

export function rolloutSamples(
  layout: RolloutBatchShape,
  step: number,
  groups: readonly EpisodeGroup[],
  rewards: readonly (readonly RolloutReward[])[] = [],
): RolloutSample[] {
  return groups.flatMap((episodes, group) =>
    episodes.map(({ problem, turns, messages, truncated, error = null }, place) => {
      const last = turns.at(-1);
      return {
        index: firstIndexOf(step, layout) + group * layout.group_size + place,
        step,
        group,
        row_id: problem.row.id,
        messages: messages.map((message) => ({ ...message })),
        output: last ? textOf(last.reply) : "",
        target: problem.target,
        turns: turns.length,
        tokens: turns.reduce((sum, { action }) => sum + action.length, 0),
        truncated,
        ...(rewards[group]?.[place] ?? { reward: null, rewards: {}, advantage: null, error }),
      };
    }),
  );
}
