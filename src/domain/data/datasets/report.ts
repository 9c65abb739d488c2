import { z } from "zod";
import { spanSchema } from "../../models/renderers/preview.ts";
import { rendererNameSchema } from "../../models/renderers/renderers.ts";
import { positiveInt } from "../../runs/spec.ts";
import { columnsSchema } from "./columns.ts";
import { exampleSettingsSchema } from "./examples.ts";
import { findingSchema } from "./findings.ts";

const tokenSettingsShape = {
  ...exampleSettingsSchema.shape,
  renderer: rendererNameSchema.optional().describe("Chosen from the model by default"),
  max_length: positiveInt
    .min(2)
    .optional()
    .describe("Tokens kept of each example. By default, and at most, the model's context"),
};

export const reportRequestSchema = z.strictObject({
  model: z.string().min(1).optional().describe("Whose tokens to count. Without one, tokens are not checked"),
  ...tokenSettingsShape,
  against: z.string().min(1).optional().describe("Another dataset, to find the questions that both ask"),
  against_columns: columnsSchema.optional().describe("By default `columns`, if it has them"),
});
export type ReportRequest = z.infer<typeof reportRequestSchema>;

const tokenCountsSchema = z.object({
  examples: z.int(),
  total: z.int().describe("Before any cut, like the lengths"),
  trained: z.int().describe("Within max_length"),
  min: z.int(),
  median: z.int(),
  p95: z.int(),
  max: z.int(),
});
export type TokenCounts = z.infer<typeof tokenCountsSchema>;

export const reportSchema = z.object({
  dataset: z.string(),
  ok: z.boolean().describe("Whether training would accept the dataset"),
  rows: z.int(),
  usable: z.int().describe("The rows that training would use"),
  renderer: z.string().nullable(),
  max_length: z.int().nullable().describe("The limit applied. Null if none was given and the context is unknown"),
  tokens: tokenCountsSchema.nullable(),
  findings: z.array(findingSchema),
  warnings: z.array(z.string()).describe("About the settings, rather than any row"),
});
export type DatasetReport = z.infer<typeof reportSchema>;

export const previewRequestSchema = z.strictObject({
  model: z.string().min(1),
  ...tokenSettingsShape,
  rows: z.array(z.int().min(0)).min(1).max(100).optional().describe("Row ids. The first three by default"),
});
export type PreviewRequest = z.infer<typeof previewRequestSchema>;

export const previewSchema = z.object({
  dataset: z.string(),
  renderer: z.string(),
  examples: z.array(
    z.object({
      row_id: z.int(),
      line: z.int(),
      tokens: z.array(z.int()),
      weights: z.array(z.number()),
      cut: z.int().describe("How many more tokens there were before max_length"),
      spans: z.array(spanSchema),
    }),
  ),
});
export type DatasetPreview = z.infer<typeof previewSchema>;
