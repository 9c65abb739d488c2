import { z } from "zod";
import { rowMappingSchema } from "../../data/datasets/columns.ts";
import { trainOnSchema } from "../../models/renderers/train-on.ts";
import { generationSchema, positiveInt } from "../../runs/spec.ts";
import { specError } from "../../validation.ts";
import { DEFAULT_CLIPS, type Loss } from "../loss.ts";
import type { TrainingMetrics } from "../metrics.ts";
import { trainingSpecSchema } from "../training-spec.ts";
import { environmentSpecSchema } from "./environments/builtin-environments.ts";
import { rewardSettingsSchema } from "./rewards/reward-spec.ts";

const samplingSchema = generationSchema.omit({ stop: true }).extend({
  max_tokens: positiveInt.default(256).describe("The most tokens in each reply"),
  temperature: z.number().positive("must be above 0, or every rollout of a group would be the same.").default(1),
});

/** The spec keys shared by GRPO and distillation, which train on the model's own replies. */
const onPolicySpecSchema = z.strictObject({
  ...trainingSpecSchema.shape,
  epochs: positiveInt.default(1),
  batch_size: positiveInt.default(32),
  ...rowMappingSchema.shape,
  train_on: trainOnSchema
    .extract(["all_assistant_messages", "last_assistant_message", "last_assistant_turn"])
    .default("all_assistant_messages")
    .describe("Which of the model's replies in an episode to train on"),
  environment: environmentSpecSchema.optional(),
  group_size: positiveInt
    .max(1024)
    .default(8)
    .describe("The number of rollouts for each row. `batch_size` counts rows"),
  generation: samplingSchema.prefault({}),
  loss: z.enum(["importance_sampling", "ppo", "cispo"]).default("importance_sampling"),
  clip_low: z
    .number()
    .min(0)
    .max(1)
    .optional()
    .describe("The lower bound on the probability ratio. By default 0.8 for ppo, 0 for cispo"),
  clip_high: z
    .number()
    .min(1)
    .optional()
    .describe("The upper bound on the probability ratio. By default 1.2 for ppo, 4 for cispo"),
  num_substeps: positiveInt
    .default(1)
    .describe("Optimizer updates for each batch of rollouts. Each uses its own part of the batch"),
  kl_discount_factor: z
    .number()
    .min(0)
    .max(1)
    .default(0)
    .describe("Above 0, a token's KL penalty includes that of later tokens, discounted by this factor"),
});
export type OnPolicySpec = z.infer<typeof onPolicySpecSchema>;

export function lossOf({ loss: name, clip_low, clip_high }: OnPolicySpec): Loss {
  if (name === "importance_sampling") return { name };
  const { clipLow, clipHigh } = DEFAULT_CLIPS[name];
  return { name, clipLow: clip_low ?? clipLow, clipHigh: clip_high ?? clipHigh };
}

export function checkClips(spec: OnPolicySpec): void {
  const key = (["clip_low", "clip_high"] as const).find((each) => spec[each] !== undefined);
  if (key && spec.loss === "importance_sampling") throw specError(key, "only `loss: ppo` and `loss: cispo` clip.");
}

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
  kl_penalty_coef: z
    .number()
    .min(0)
    .default(0)
    .describe("The weight of the KL penalty against the weights that the run started from"),
});
export type GrpoSpec = z.infer<typeof grpoSpecSchema>;

export type GrpoResult = {
  readonly model: string;
  readonly steps: number;
  /** The mean reward of the last batch. */
  readonly reward: number | null;
  /** The mean reward on the held-out rows under the final weights. */
  readonly test_reward: number | null;
  /** Every `test/` metric under the final weights. They are kept here because no step logs them. */
  readonly test_metrics: TrainingMetrics;
};

export const distillSpecSchema = z.strictObject({
  kind: z.literal("distill"),
  ...onPolicySpecSchema.shape,
  teacher: z.string().min(1).optional().describe("Any model with the student's vocabulary. By default, `base_model`"),
  teacher_prompt: z
    .string()
    .min(1)
    .optional()
    .describe("A system prompt that only the teacher sees. By default, that of its entry under `models`"),
  kl_penalty_coef: z
    .number()
    .positive()
    .default(1)
    .describe("The weight of the KL divergence from the teacher, which is the only training signal"),
});
export type DistillSpec = z.infer<typeof distillSpecSchema>;

/** A distillation spec after its default teacher has been filled in. */
export type DistillSpecWithTeacher = DistillSpec & { teacher: string };

/** The result of a distillation run. Each KL divergence is in nats per token. */
export type DistillResult = {
  readonly model: string;
  readonly steps: number;
  /** The KL divergence from the teacher on the last batch. */
  readonly teacher_kl: number | null;
  /** The KL divergence on the held-out rows before the first step. The next field is after the last step. */
  readonly initial_test_teacher_kl: number | null;
  readonly test_teacher_kl: number | null;
};
