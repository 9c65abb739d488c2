import { z } from "zod";
import { maxCostSchema } from "../../models/calls/settings.ts";
import { commonSpecShape, positiveInt } from "../../runs/spec.ts";
import { datasetNameSchema } from "../datasets/dataset.ts";
import { pipelineInputsSchema } from "./inputs.ts";
import { stepSpecSchema } from "./steps/steps.ts";

const name = z.string().min(1);

const sourceSchema = z
  .strictObject({
    dataset: commonSpecShape.dataset.optional(),
    documents: z
      .array(name)
      .min(1)
      .optional()
      .describe("Files or folders of the project. Each document is a row with `path` and `text`"),
    rows: z.array(z.record(z.string(), z.unknown())).min(1).optional(),
  })
  .refine(
    ({ dataset, documents, rows }) => [dataset, documents, rows].filter(Boolean).length === 1,
    "give one of dataset, documents and rows.",
  );
export type Source = z.infer<typeof sourceSchema>;

/** With every default filled in. */
export const pipelineSpecSchema = z.strictObject({
  kind: z.literal("pipeline"),
  name: name.optional().describe("Of the pipeline"),
  module: z
    .strictObject({ name, hash: name })
    .optional()
    .describe("The project module that holds its `custom` steps. A run refuses code that has changed since"),
  source: sourceSchema,
  steps: z.array(stepSpecSchema).min(1),
  output: datasetNameSchema.describe("The dataset to write"),
  limit: positiveInt.optional().describe("A trial on a seeded sample of this many source rows. Its output is partial"),
  seed: commonSpecShape.seed,
  concurrency: positiveInt.max(4096).default(64).describe("Calls in flight"),
  max_cost: maxCostSchema.optional(),
  cache: z.boolean().default(true).describe("Unless false, reuse the replies that earlier runs got for the same row"),
  note: commonSpecShape.note,
  inputs: pipelineInputsSchema.optional().describe("Recorded at submission, in place of any that is given"),
});
export type PipelineSpec = z.infer<typeof pipelineSpecSchema>;

const { shape } = pipelineSpecSchema;

/** As submitted. It has no defaults yet, since a project's pipeline comes between them and the user's keys. */
export const pipelineRequestSchema = pipelineSpecSchema.partial({ source: true, steps: true, output: true }).extend({
  seed: shape.seed.unwrap().optional().describe("0 by default"),
  concurrency: shape.concurrency.unwrap().optional().describe("Calls in flight, 64 by default"),
  cache: shape.cache.unwrap().optional().describe("Unless false, reuse the replies of earlier runs"),
});
export type PipelineRequest = z.infer<typeof pipelineRequestSchema>;

/** As stored: with its source dataset pinned and its inputs recorded. */
const storedPipelineSchema = pipelineSpecSchema.required({ inputs: true });
export type StoredPipeline = z.infer<typeof storedPipelineSchema>;
