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

const methodSchema = z.enum(["lora", "full"]);

const LORA_KEYS = [...adapterShapeSchema.keyof().options, "lora_dropout", "phases"] as const;

/**
 * Returns what a run trains: all weights, or an adapter and its settings. `earlier` is the stored spec of the run that
 * made the checkpoint, if one is trained further.
 */
export function resolveMethod(
  spec: TrainingSpec,
  earlier?: Partial<TrainingSpec>,
): { method: "full" } | ({ method: "lora"; lora_dropout: number } & AdapterShape) {
  const inherited = earlier && (earlier.method ?? "lora");
  const method = spec.method ?? inherited ?? "lora";
  if (inherited && inherited !== method) {
    const fact = `${spec.base_model} was trained with method: ${inherited}, and a run that starts from it keeps that method.`;
    throw specError("method", `${fact} Leave this key out, or export it merged and use that folder as base_model.`);
  }
  if (method === "lora") return { method, ...resolveAdapterShape(spec, earlier), lora_dropout: spec.lora_dropout ?? 0 };
  const stray = LORA_KEYS.find((key) => spec[key] !== undefined);
  if (stray) throw specError(stray, "this is for adapters, and method: full trains none. Leave this key out.");
  return { method };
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
  method: methodSchema
    .optional()
    .describe("`lora` trains an adapter, and `full` every weight. By default `lora`, or the checkpoint's"),
  ...adapterShapeSchema.shape,
  lora_dropout: z.number().min(0).lt(1).optional().describe("The share of each adapter's inputs to drop. By default 0"),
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
  save_every: steps
    .optional()
    .describe("Steps between checkpoints; 0 saves only at the end. By default, 3 minutes (15 for `full`)"),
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
export type ResolvedSpec<Spec extends TrainingSpec> = Spec & Hyperparameters;

export const sftSpecSchema = z.strictObject({
  kind: z.literal("sft"),
  ...trainingSpecSchema.shape,
  ...supervisedSettingsSchema.shape,
  ...lossMonitoringSchema.shape,
});
export type SftSpec = z.infer<typeof sftSpecSchema>;
