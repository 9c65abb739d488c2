import { z } from "zod";
import { columnsSchema } from "./columns.ts";
import { datasetNameSchema, datasetSchema } from "./dataset.ts";
import { recipeSchema } from "./recipe.ts";

export const deriveRequestSchema = z.strictObject({
  name: datasetNameSchema,
  ...recipeSchema.shape,
  dry_run: z.boolean().default(false).describe("Count the rows, but store nothing"),
});
export type DeriveRequest = z.infer<typeof deriveRequestSchema>;
export type WrittenDeriveRequest = z.input<typeof deriveRequestSchema>;

const stepCountSchema = z.object({
  type: z.string().describe("The step's type, or `balance` for the weighting of a mix"),
  source: z.string().nullable().describe("The source dataset, if the step applied to only one"),
  rows_in: z.int(),
  rows_out: z.int(),
  dropped: z.record(z.string(), z.int()).describe("The number of rows dropped, by reason"),
  columns: columnsSchema
    .optional()
    .describe("The question and label columns that a split used, if the rows are not chats"),
});
export type StepRowCounts = z.infer<typeof stepCountSchema>;

export const derivationSchema = z.object({
  dataset: datasetSchema.nullable().describe("The new dataset, or null in a dry run"),
  rows: z.int(),
  sources: z.array(z.object({ dataset: z.string(), available: z.int(), used: z.int() })),
  steps: z.array(stepCountSchema).describe("The row counts of each step, in the order the steps ran"),
});
export type DeriveResult = z.infer<typeof derivationSchema>;
