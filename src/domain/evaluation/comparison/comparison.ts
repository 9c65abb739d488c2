import { z } from "zod";
import { runStatusSchema } from "../../runs/run.ts";
import { pairedTestSchema } from "../../statistics/paired.ts";
import { evalSampleSchema } from "../sample.ts";

const sideSchema = z.object({
  id: z.string(),
  model: z.string(),
  dataset: z.string(),
  status: runStatusSchema,
  rows: z.int().describe("Rows with a sample so far"),
  cached: z.int().describe("Replies that came from the cache or from an earlier run. 0 until the run has succeeded"),
});

export const scoreComparisonSchema = pairedTestSchema.extend({
  left_out: z
    .object({ baseline: z.int(), candidate: z.int(), both: z.int() })
    .describe("Shared rows that are unscored or failed in the baseline only, the candidate only, or both"),
  missing_share: z.number().describe("The share of the larger run's rows that are not scored in both runs"),
  incomplete: z
    .array(z.string())
    .describe("The runs that lack too many scores. If there are any, the means and the test are null"),
  same_scorer: z.boolean().describe("Whether both runs used the same options, judge and reducer"),
});
export type ScoreComparison = z.infer<typeof scoreComparisonSchema>;

const differenceSchema = z.object({
  key: z.string().describe("A path, such as generation.max_tokens"),
  baseline: z.unknown().describe("Null where the key is not set"),
  candidate: z.unknown(),
});
export type SpecDifference = z.infer<typeof differenceSchema>;

export const comparisonSchema = z.object({
  baseline: sideSchema,
  candidate: sideSchema,
  shared_rows: z.int(),
  changed_replies: z.int().describe("Shared rows whose replies differ in text or tool calls, whatever their scores"),
  scores: z.record(z.string(), scoreComparisonSchema).describe("For each scorer that both runs have"),
  missing_scores: z.array(z.string()).describe("The baseline's scorers that the candidate lacks"),
  spec_differences: z.array(differenceSchema),
  training_differences: z.array(differenceSchema).nullable().describe("Null unless both models are checkpoints"),
  warnings: z.array(z.string()),
});
export type Comparison = z.infer<typeof comparisonSchema>;

export const changeSchema = z.enum(["improved", "regressed"]);

const flipSideSchema = z.object({
  score: z.number().describe("The row's score, after its repeats are reduced"),
  sample: evalSampleSchema.describe("The row's best repeat if this run scored higher, and otherwise its worst"),
});

export const flipSchema = z.object({
  scorer: z.string(),
  change: changeSchema,
  baseline: flipSideSchema,
  candidate: flipSideSchema,
});
export type ScoreFlip = z.infer<typeof flipSchema>;

export const runPairSchema = z.strictObject({ baseline: z.string().min(1), candidate: z.string().min(1) });
export type RunPair = z.infer<typeof runPairSchema>;

export const flipQuerySchema = runPairSchema.extend({
  scorer: z.string().optional().describe("Every shared scorer by default"),
  change: changeSchema.optional(),
});
export type ScoreFlipQuery = z.infer<typeof flipQuerySchema>;
