import { z } from "zod";

/**
 * A confidence interval. OpenAPI describes it as an array of two numbers, since many tools fail on a tuple's
 * `prefixItems`.
 */
export const intervalSchema = z
  .tuple([z.number(), z.number()])
  .meta({ prefixItems: undefined, items: { type: "number" } });

const perplexityEstimateSchema = z.object({
  value: z.number().nullable().describe("Null if it is not finite"),
  ci95: intervalSchema.nullable(),
});
export type PerplexityEstimate = z.infer<typeof perplexityEstimateSchema>;

const perplexityResultSchema = z.object({
  before: perplexityEstimateSchema.describe("Under the weights that training started from"),
  after: perplexityEstimateSchema.describe("Under the final weights"),
  ratio: perplexityEstimateSchema.describe("After divided by before, with a paired interval. Under 1 is a gain"),
  tokens: z.int().describe("The number of held-out tokens"),
  n: z.int().describe("The number of documents or blocks that the intervals are taken over"),
  unit: z.enum(["document", "block"]),
});
export type PerplexityResult = z.infer<typeof perplexityResultSchema>;

export const trainingResultSchema = z.object({
  model: z.string().describe("The final checkpoint, usable wherever a model is named"),
  steps: z.int(),
  train_mean_nll: z.number().nullable().describe("Of the last batch"),
  test_nll: z.number().nullable().describe("Of the held-out rows under the final weights; null if there are none"),
  perplexity: perplexityResultSchema.optional().describe("Of the held-out text, in a run on raw text"),
  best: z
    .object({ model: z.string(), step: z.int(), test_nll: z.number() })
    .optional()
    .describe("The checkpoint with the lowest held-out loss, if the run keeps it"),
  stopped_early: z.object({ step: z.int(), planned_steps: z.int(), reason: z.string() }).optional(),
});
export type TrainingResult = z.infer<typeof trainingResultSchema>;

export const scoreSummarySchema = z.object({
  mean: z
    .number()
    .nullable()
    .describe("The mean over rows, or a corpus score such as bleu. Null when nothing was scored"),
  ci95: intervalSchema.nullable(),
  n: z.int().describe("Rows with a score. A row's repeats are reduced to one"),
});
export type ScoreSummary = z.infer<typeof scoreSummarySchema>;

const outcomesSchema = z.object({
  right: z.int().describe("Samples that reached the scorer's pass mark"),
  wrong: z.int().describe("Samples that did not"),
  unscored: z.int(),
  untargeted: z.int().optional().describe("Those of `unscored` whose row has no target. Absent if there are none"),
  unparsed: z.int().describe("Replies in which the scorer found no answer"),
  unparsed_share: z.number().describe("Of the replies that the scorer read"),
});
export type OutcomeCounts = z.infer<typeof outcomesSchema>;

export const groupSummarySchema = z.object({ value: z.string(), scores: z.record(z.string(), scoreSummarySchema) });
export type GroupSummary = z.infer<typeof groupSummarySchema>;

export const evalResultSchema = z.object({
  scores: z.record(z.string(), scoreSummarySchema),
  counts: z.object({ scored: z.int(), unscored: z.int(), failed: z.int(), truncated: z.int() }),
  outcomes: z.record(z.string(), outcomesSchema).optional().describe("By scorer. Absent from older runs"),
  groups: z.record(z.string(), z.array(groupSummarySchema)).optional().describe("By `group_by` column"),
  usage: z
    .object({
      input_tokens: z.int(),
      output_tokens: z.int(),
      cached: z.int().describe("Replies that came from the cache"),
      cost: z.number().nullable().describe("US dollars. Null if the cost of any reply is unknown"),
      mean_latency_ms: z.number().nullable(),
    })
    .describe("Of the samples that have a reply. GET /v1/usage also counts the calls that gave none"),
});
export type EvalResult = z.infer<typeof evalResultSchema>;
