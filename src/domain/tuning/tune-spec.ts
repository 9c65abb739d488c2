import { z } from "zod";
import type { ColumnMapping } from "../data/datasets/columns.ts";
import { columnsSchema } from "../data/datasets/columns.ts";
import { maxCostSchema } from "../models/calls/settings.ts";
import type { PinnedEmbedder } from "../models/embedding-model.ts";
import { pinnedEmbedderSchema } from "../models/embedding-model.ts";
import { commonSpecShape } from "../runs/spec.ts";
import type { ScorerSpec } from "../scoring/scorers/scorers.ts";
import { trainingSpecSchema } from "../training/training-spec.ts";

export const DEFAULT_BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

const taskSchema = z.enum(["classification", "extraction", "generation"]);
export type TaskName = z.infer<typeof taskSchema>;

const metricSchema = z.enum(["accuracy", "macro_f1", "json", "chrf", "bleu", "rouge_l", "f1"]);
export type MetricName = z.infer<typeof metricSchema>;

/** The scorer that computes a metric. Labels are compared without regard to letter case, and other text with it. */
export function scorerOf({ task, metric }: Pick<TuneSpec, "task" | "metric">): ScorerSpec {
  if (metric !== "accuracy") return metric;
  return task === "classification" ? "exact" : { type: "exact", case_sensitive: true };
}

const name = z.string().min(1);
const MINUTES_IN_A_WEEK = 7 * 24 * 60;

export const tuneRequestSchema = z.strictObject({
  kind: z.literal("tune"),
  dataset: commonSpecShape.dataset,
  columns: columnsSchema.partial().optional().describe("Found from the rows, where they leave no doubt"),
  test_dataset: commonSpecShape.dataset.optional().describe("Test rows of your own. By default they are split off"),
  minutes: z.number().min(0.1).max(MINUTES_IN_A_WEEK).default(10).describe("For the whole run, downloads aside"),
  task: taskSchema.optional().describe("Found from the targets by default"),
  multi_label: z.boolean().optional().describe("Each row has a list of labels. Found from the targets by default"),
  label_separator: name.optional().describe("The text between a row's labels, where they are not a JSON list"),
  metric: metricSchema.optional().describe("What chooses the winner. Chosen from the task by default"),
  system_prompt: name.optional().describe("Describes the task to the language models"),
  base_model: name.optional().describe(`The model to prompt and to fine-tune. By default ${DEFAULT_BASE_MODEL}`),
  backend: name.optional().describe("The provider that runs `base_model`. By default the model's own, or `local`"),
  embedding_models: z
    .array(z.union([name, pinnedEmbedderSchema]))
    .max(4)
    .optional()
    .describe("Smallest first. Chosen from the rows' language by default, and none with builtin/tiny"),
  candidates: z.array(name).optional().describe("The candidates that may win. By default all that suit the task"),
  rivals: z.array(name).max(20).default([]).describe("Other models to try, prompted as the base model is"),
  max_cost: maxCostSchema.optional().describe("US dollars, for all calls to the rivals together"),
  group_by: name.optional().describe("A column. Rows with the same value in it stay in the same split"),
  limit: z
    .int32()
    .min(20)
    .optional()
    .describe("Use a seeded sample of this many rows of each dataset. By default, as many as time allows"),
  allow_stale: trainingSpecSchema.shape.allow_stale,
  seed: commonSpecShape.seed,
  note: commonSpecShape.note,
});
export type TuneRequest = z.infer<typeof tuneRequestSchema>;

/** A tune spec as stored, with everything that was found or chosen filled in. */
export type TuneSpec = Omit<TuneRequest, "columns" | "embedding_models"> & {
  /** Absent for rows in a known shape, such as chats. */
  columns?: Required<ColumnMapping>;
  task: TaskName;
  metric: MetricName;
  embedding_models: PinnedEmbedder[];
  candidates: string[];
};

export type TaskSettings = Pick<TuneSpec, "task" | "metric" | "multi_label" | "label_separator">;
