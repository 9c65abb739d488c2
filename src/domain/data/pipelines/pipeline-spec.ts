import { z } from "zod";
import { maxCostSchema } from "../../models/calls/settings.ts";
import { pinnedEmbedderSchema } from "../../models/embedding-model.ts";
import { commonSpecShape, positiveInt } from "../../runs/spec.ts";
import { datasetNameSchema } from "../datasets/dataset.ts";
import { stepSpecSchema } from "./steps/steps.ts";

const modelFingerprintSchema = z.object({
  resolved: z.string().describe("The provider and the model, with any revision and adapter"),
  settings_hash: z.string().describe("Of the sampling settings in its entry under `models`"),
  system_prompt_hash: z.string().nullable(),
  prompt_version: z.string().nullable().describe("If the system prompt is a project prompt"),
});
export type ModelFingerprint = z.infer<typeof modelFingerprintSchema>;

/** All that a run's rows depend on. Its output is out of date once any of it would be different. */
export const pipelineInputsSchema = z.object({
  spec_hash: z.string().describe("Of the steps, the seed, and the source as named"),
  module_hash: z.string().nullable(),
  dataset: z.string().nullable().describe("The source dataset, as name@version"),
  documents: z.record(z.string(), z.string()).describe("The hash of each document's text, by path"),
  models: z.record(z.string(), modelFingerprintSchema).describe("By the name in the spec"),
  embedders: z.record(z.string(), pinnedEmbedderSchema).optional().describe("Those of `deduplicate`, by name"),
  collections: z.record(z.string(), z.string()).optional().describe("The revision of each that is searched, by name"),
});
export type PipelineInputs = z.infer<typeof pipelineInputsSchema>;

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

const pipelineResultSchema = z.object({
  dataset: z.string().describe("name@version. Runs that give the same rows give the same version"),
  counts: z.object({ written: z.int(), failed: z.int(), filtered: z.int() }),
  partial: z.boolean().describe("Whether `limit` left out some of the source"),
  usage: z.object({
    calls: z.int().describe("Replies behind the rows"),
    reused: z.int().describe("Those of them that an earlier run got"),
    cost: z.number().nullable().describe("US dollars, of the rest. Null if the cost of any is unknown"),
  }),
  estimate: z
    .object({ source_rows: z.int(), written: z.int(), calls: z.int(), cost: z.number().nullable() })
    .optional()
    .describe("Of a trial: its figures scaled to the whole source, with reused replies at their first cost"),
});
export type PipelineResult = z.infer<typeof pipelineResultSchema>;
