import { z } from "zod";
import { rowMappingSchema } from "../../data/datasets/columns.ts";
import { trainOnSchema } from "../../models/renderers/train-on.ts";
import { generationSchema, positiveInt } from "../../runs/spec.ts";
import { specError } from "../../validation.ts";
import { DEFAULT_CLIPS, type Loss } from "../loss.ts";
import { trainingSpecSchema } from "../training-spec.ts";
import { environmentSpecSchema } from "./environments/environments.ts";

const samplingSchema = generationSchema.omit({ stop: true }).extend({
  max_tokens: positiveInt.default(256).describe("Of each reply"),
  temperature: z.number().positive("must be above 0, or every rollout of a group would be the same.").default(1),
});

/** What every way of training on the model's own replies has in common. */
export const onPolicySpecSchema = z.strictObject({
  ...trainingSpecSchema.shape,
  epochs: positiveInt.default(1),
  batch_size: positiveInt.default(32),
  ...rowMappingSchema.shape,
  train_on: trainOnSchema
    .extract(["all_assistant_messages", "last_assistant_message", "last_assistant_turn"])
    .default("all_assistant_messages")
    .describe("Which of the replies that the model wrote in an episode"),
  environment: environmentSpecSchema.optional(),
  group_size: positiveInt.max(1024).default(8).describe("Rollouts of each row. `batch_size` counts rows"),
  generation: samplingSchema.prefault({}),
  loss: z.enum(["importance_sampling", "ppo", "cispo"]).default("importance_sampling"),
  clip_low: z.number().min(0).max(1).optional().describe("A bound on the ratio: 0.8 for ppo, 0 for cispo"),
  clip_high: z.number().min(1).optional().describe("A bound on the ratio: 1.2 for ppo, 4 for cispo"),
  num_substeps: positiveInt.default(1).describe("Updates for each batch of rollouts, each on its own part of them"),
  kl_discount_factor: z.number().min(0).max(1).default(0).describe("Charges a token for the KL of those after it too"),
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
