import { z } from "zod";
import type { Metrics } from "../metrics.ts";
import { onPolicySpecSchema } from "./on-policy-spec.ts";
import { rewardSettingsSchema } from "./rewards/rewards.ts";

export const grpoSpecSchema = z.strictObject({
  kind: z.literal("grpo"),
  ...onPolicySpecSchema.shape,
  ...rewardSettingsSchema.shape,
  group_size: onPolicySpecSchema.shape.group_size.refine(
    (size) => size > 1,
    "a rollout needs another to be compared with. Use 2 or more.",
  ),
  normalize_advantages: z.boolean().default(false).describe("Divide by the group's standard deviation"),
  drop_constant_groups: z.boolean().default(false).describe("Leave out groups whose rewards are all equal"),
  kl_penalty_coef: z.number().min(0).default(0).describe("Of the KL to the weights that the run started from"),
});
export type GrpoSpec = z.infer<typeof grpoSpecSchema>;

export type GrpoResult = {
  readonly model: string;
  readonly steps: number;
  /** The mean over the last batch. */
  readonly reward: number | null;
  /** The mean over the held-out rows under the final weights. */
  readonly test_reward: number | null;
  /** Every `test/` metric under the final weights, which no step logs. */
  readonly test_metrics: Metrics;
};
