import { z } from "zod";
import { spanSchema } from "../../models/renderers/preview.ts";
import { rendererNameSchema } from "../../models/renderers/renderers.ts";
import { positiveInt } from "../../runs/spec.ts";
import { columnsSchema } from "./columns.ts";
import { supervisedSettingsSchema } from "./examples.ts";
import { findingSchema } from "./findings.ts";

const tokenSettingsShape = {
  ...supervisedSettingsSchema.shape,
  renderer: rendererNameSchema.optional().describe("The chat format. Chosen from the model by default"),
  max_length: positiveInt
    .min(2)
    .optional()
    .describe("Tokens kept of each example. By default, and at most, the model's context"),
};

export const reportRequestSchema = z.strictObject({
  model: z.string().min(1).optional().describe("The model whose tokenizer to use. Without one, tokens are not checked"),
  ...tokenSettingsShape,
  against: z.string().min(1).optional().describe("Another dataset, to find the questions that both ask"),
  against_columns: columnsSchema
    .optional()
    .describe("The columns of the other dataset. By default `columns`, if it has them"),
});
export type ReportRequest = z.infer<typeof reportRequestSchema>;
export type WrittenReportRequest = z.input<typeof reportRequestSchema>;

const tokenCountsSchema = z.object({
  examples: z.int(),
  total: z.int().describe("All tokens, before truncation to max_length, as are the lengths below"),
  trained: z.int().describe("The trained tokens within max_length"),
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
  usable: z.int().describe("The number of rows that training would use"),
  renderer: z.string().nullable(),
  max_length: z.int().nullable().describe("The limit applied. Null if none was given and the context is unknown"),
  tokens: tokenCountsSchema.nullable(),
  blocks: z.int().optional().describe("For raw text, the number of blocks that the documents are packed into"),
  findings: z.array(findingSchema),
  warnings: z.array(z.string()).describe("Warnings about the settings, rather than any row"),
});
export type DatasetReport = z.infer<typeof reportSchema>;

export const previewRequestSchema = z.strictObject({
  model: z.string().min(1),
  ...tokenSettingsShape,
  rows: z
    .array(z.int().min(0))
    .min(1)
    .max(100)
    .optional()
    .describe("The ids of the rows to show. The first three by default"),
});
export type PreviewRequest = z.infer<typeof previewRequestSchema>;
export type WrittenPreviewRequest = z.input<typeof previewRequestSchema>;

export const previewSchema = z.object({
  dataset: z.string(),
  renderer: z.string(),
  examples: z.array(
    z.object({
      row_id: z.int(),
      line: z.int(),
      tokens: z.array(z.int()),
      weights: z.array(z.number()),
      cut: z.int().describe("The number of tokens that max_length removed"),
      in_later_blocks: z.int().optional().describe("For raw text, the document's tokens after this first block"),
      spans: z.array(spanSchema),
    }),
  ),
});
export type DatasetPreview = z.infer<typeof previewSchema>;
