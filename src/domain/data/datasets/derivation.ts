import { z } from "zod";
import { columnsSchema } from "./columns.ts";
import { datasetNameSchema, datasetSchema } from "./dataset.ts";
import { recipeSchema } from "./recipe.ts";

export const deriveRequestSchema = z.strictObject({
  name: datasetNameSchema,
  ...recipeSchema.shape,
  dry_run: z.boolean().default(false).describe("Count, and store nothing"),
});
export type DeriveRequest = z.infer<typeof deriveRequestSchema>;

const stepCountSchema = z.object({
  type: z.string().describe("The step's type, or `balance` for the weighting of a mix"),
  source: z.string().nullable().describe("Set for a step of one source"),
  rows_in: z.int(),
  rows_out: z.int(),
  dropped: z.record(z.string(), z.int()).describe("Rows by reason"),
  columns: columnsSchema
    .optional()
    .describe("Of a split of rows that are not chats: where it read the question and the label"),
});
export type StepRowCounts = z.infer<typeof stepCountSchema>;

export const derivationSchema = z.object({
  dataset: datasetSchema.nullable().describe("Null in a dry run"),
  rows: z.int(),
  sources: z.array(z.object({ dataset: z.string(), available: z.int(), used: z.int() })),
  steps: z.array(stepCountSchema).describe("In the order that they ran"),
});
export type DeriveResult = z.infer<typeof derivationSchema>;
