import { z } from "zod";
import { supervisedSettingsSchema } from "../data/datasets/examples.ts";
import { testSizeSchema } from "../data/datasets/split.ts";
import { evalListSchema } from "../evaluation/eval-spec.ts";
import { commonSpecShape, positiveInt } from "../runs/spec.ts";
import { specError } from "../validation.ts";
import { lossMonitoringSchema, lrScheduleNameSchema, phaseSchema } from "./training-schedule.ts";

/** The spec keys for a LoRA adapter's shape. They have no defaults here, as a checkpoint's values come first. */
const adapterShapeSchema = z.object({
  lora_rank: positiveInt.max(1024).optional().describe("By default 16, or the checkpoint's"),
  lora_alpha: z.number().positive().optional().describe("By default 32, or the checkpoint's"),
  train_attention: z.boolean().optional().describe("By default true, or the checkpoint's"),
  train_mlp: z.boolean().optional().describe("By default true, or the checkpoint's"),
  train_unembed: z.boolean().optional().describe("Adapt the output layer too. By default false, or the checkpoint's"),
});
export type AdapterShape = Required<z.infer<typeof adapterShapeSchema>>;

const DEFAULT_SHAPE: AdapterShape = {
  lora_rank: 16,
  lora_alpha: 32,
  train_attention: true,
  train_mlp: true,
  train_unembed: false,
};

/**
 * Returns the shape of the adapter to train. When a checkpoint is trained further, `earlier` is the stored spec of the
 * run that made it, and the shape may not change.
 */
export function resolveAdapterShape(
  spec: Partial<AdapterShape> & { base_model: string },
  earlier?: Partial<AdapterShape>,
): AdapterShape {
  function resolve<Key extends keyof AdapterShape>(key: Key): AdapterShape[Key] {
    const written: Partial<AdapterShape> = spec;
    if (earlier && written[key] !== undefined && written[key] !== earlier[key]) {
      const fact = `${spec.base_model} has ${key}: ${earlier[key]}, and an adapter cannot change shape.`;
      throw specError(key, `${fact} Leave this key out.`);
    }
    return written[key] ?? earlier?.[key] ?? DEFAULT_SHAPE[key];
  }
  const shape = {
    lora_rank: resolve("lora_rank"),
    lora_alpha: resolve("lora_alpha"),
    train_attention: resolve("train_attention"),
    train_mlp: resolve("train_mlp"),
    train_unembed: resolve("train_unembed"),
  };
  if (shape.train_attention || shape.train_mlp || shape.train_unembed) return shape;
  throw specError("train_mlp", "with train_attention and train_unembed also false, there is nothing to train.");
}

const steps = z.int32().min(0);

/** The spec keys that every kind of training run has. */
export const trainingSpecSchema = z.strictObject({
  base_model: z
    .string()
    .min(1)
    .describe("A name under `models`, a Hub id, builtin/tiny or a checkpoint to train further"),
  backend: z.string().min(1).optional().describe("A provider. By default the model's own, or `local`"),
  ...commonSpecShape,
  allow_stale: z.boolean().optional().describe("Train even on a pipeline's stale or partial output"),
  epochs: positiveInt.optional().describe("Chosen from the number of rows by default"),
  batch_size: positiveInt.optional().describe("Chosen from the number of rows by default"),
  drop_last: z.boolean().default(false).describe("Skip each epoch's last partial batch"),
  max_steps: positiveInt.optional(),
  max_length: positiveInt
    .min(2)
    .optional()
    .describe(
      "Tokens kept of each example. By default, the model's context. Raw text is packed into blocks of this length, by default 512",
    ),
  learning_rate: z.number().positive().optional().describe("Chosen from the model by default"),
  lr_schedule: lrScheduleNameSchema.default("linear"),
  warmup_steps: steps.default(0),
  weight_decay: z.number().min(0).default(0),
  grad_clip_norm: z.number().min(0).default(0).describe("0 turns clipping off"),
  ...adapterShapeSchema.shape,
  phases: z
    .array(phaseSchema)
    .min(1)
    .optional()
    .describe("Unfreeze the adapters in stages. Adapters that are in no phase stay frozen"),
  extends: z.string().min(1).optional().describe("A finished run to carry on from, for more epochs or steps"),
  test_size: testSizeSchema.default(0).describe("Held out to measure test/nll: a share under 1, or a number of rows"),
  test_dataset: commonSpecShape.dataset.optional().describe("Held-out rows of your own, with the same columns"),
  split_by: z
    .enum(["question", "row"])
    .optional()
    .describe(
      "`question` (the default) keeps rows with the same question in one split and balances labels. `row` does not",
    ),
  group_by: z
    .string()
    .min(1)
    .optional()
    .describe("A column. Rows with the same value in it are all trained on or all held out"),
  eval_every: steps.default(10).describe("Steps between held-out measurements; 0 measures only at the end"),
  save_every: steps.optional().describe("Steps between checkpoints; 0 saves only at the end. By default, 3 minutes"),
  evals: evalListSchema.optional().describe("Run on each checkpoint: names, or eval specs without a model"),
});
export type TrainingSpec = z.infer<typeof trainingSpecSchema>;

/** The hyperparameters whose defaults depend on the model and the data. */
export type Hyperparameters = {
  readonly epochs: number;
  readonly batch_size: number;
  readonly learning_rate: number;
};

/** A training spec after the defaults that depend on the model and the data have been filled in. */
export type ResolvedSpec<Spec extends TrainingSpec> = Spec & AdapterShape & Hyperparameters;

export const sftSpecSchema = z.strictObject({
  kind: z.literal("sft"),
  ...trainingSpecSchema.shape,
  ...supervisedSettingsSchema.shape,
  ...lossMonitoringSchema.shape,
});
export type SftSpec = z.infer<typeof sftSpecSchema>;
