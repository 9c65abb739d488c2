import { z } from "zod";
import { thinkPolicySchema } from "../../chat/think-tags.ts";
import { columnsSchema } from "./columns.ts";
import { conditionSchema } from "./condition.ts";
import { testSizeSchema } from "./split.ts";

const count = z.int().min(0);
const columns = z.array(z.string().min(1)).min(1);

const stepSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("shuffle") }),
  z.strictObject({ type: z.literal("take"), count }),
  z.strictObject({ type: z.literal("skip"), count }),
  z.strictObject({ type: z.literal("rows"), ids: z.array(count).min(1).describe("The positions to keep, from 0") }),
  z.strictObject({ type: z.literal("select"), columns }),
  z.strictObject({
    type: z.literal("filter"),
    where: z.array(conditionSchema).min(1).describe("Conditions that a row must all meet"),
  }),
  z.strictObject({
    type: z.literal("split"),
    test_size: testSizeSchema.positive(),
    columns: columnsSchema.optional().describe("The question and label columns. Detected from the rows by default"),
    group_by: z.string().min(1).optional().describe("A column. Rows with the same value in it stay on one side"),
    keep: z.enum(["train", "test"]),
  }),
  z.strictObject({
    type: z.literal("dedupe"),
    columns: columns.optional().describe("The columns to compare. The whole row by default"),
    exact: z.boolean().default(false).describe("Tell apart texts that differ only in letter case or spacing"),
  }),
  z.strictObject({
    type: z.literal("think"),
    policy: thinkPolicySchema,
    columns: columns.optional().describe("The columns that hold replies. Not needed for known shapes"),
  }),
]);
export type DeriveStep = z.infer<typeof stepSchema>;

const sourceSchema = z.strictObject({
  dataset: z.string().min(1).describe("`name` for the newest version, or `name@version`"),
  weight: z
    .number()
    .positive()
    .optional()
    .describe("The source's share of the mix. Give every source a weight, or none"),
  steps: z.array(stepSchema).default([]).describe("Steps applied to this source alone, before the sources are mixed"),
});

/** The sources and steps from which a dataset is derived. */
export const recipeSchema = z.strictObject({
  sources: z.array(sourceSchema).min(1).max(100),
  steps: z.array(stepSchema).default([]),
  seed: z.int().min(0).default(0),
});
