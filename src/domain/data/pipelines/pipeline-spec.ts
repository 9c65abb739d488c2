import { z } from "zod";
import { maxCostSchema } from "../../models/calls/settings.ts";
import { pinnedEmbedderSchema } from "../../models/embedding-model.ts";
import { commonSpecShape, positiveInt } from "../../runs/spec.ts";
import { datasetNameSchema } from "../datasets/dataset.ts";
import { stepSpecSchema } from "./steps/steps.ts";

const modelFingerprintSchema = z.object({
  resolved: z.string().describe("The provider and the model, with any revision and adapter"),
  settings_hash: z.string().describe("The hash of the sampling settings in the model's entry under `models`"),
  system_prompt_hash: z.string().nullable(),
  prompt_version: z.string().nullable().describe("Null unless the system prompt is a project prompt"),
});
export type ModelFingerprint = z.infer<typeof modelFingerprintSchema>;

/** Everything that a pipeline run's rows depend on. The run's output is stale once any of these inputs changes. */
export const pipelineInputsSchema = z.object({
  spec_hash: z.string().describe("The hash of the steps, the seed and the name of the source"),
  module_hash: z.string().nullable(),
  dataset: z.string().nullable().describe("The source dataset, as name@version"),
  documents: z.record(z.string(), z.string()).describe("The hash of each document's text, by path"),
  models: z.record(z.string(), modelFingerprintSchema).describe("The chat models, by their names in the spec"),
  embedders: z
    .record(z.string(), pinnedEmbedderSchema)
    .optional()
    .describe("The embedding models of `deduplicate` steps, by name"),
  collections: z
    .record(z.string(), z.string())
    .optional()
    .describe("The revision of each searched collection, by name"),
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

/** A complete pipeline spec, with every default filled in. */
export const pipelineSpecSchema = z.strictObject({
  kind: z.literal("pipeline"),
  name: name.optional().describe("The pipeline's name"),
  module: z
    .strictObject({ name, hash: name })
    .optional()
    .describe("The project module that holds the `custom` steps. A run is refused if that code has changed"),
  source: sourceSchema,
  steps: z.array(stepSpecSchema).min(1),
  output: datasetNameSchema.describe("The dataset to write"),
  limit: positiveInt.optional().describe("A trial on a seeded sample of this many source rows. Its output is partial"),
  seed: commonSpecShape.seed,
  concurrency: positiveInt.max(4096).default(64).describe("The most model calls in flight at once"),
  max_cost: maxCostSchema.optional(),
  cache: z.boolean().default(true).describe("Unless false, reuse the replies that earlier runs got for the same row"),
  note: commonSpecShape.note,
  inputs: pipelineInputsSchema.optional().describe("Recorded at submission. A value that is given here is replaced"),
});
export type PipelineSpec = z.infer<typeof pipelineSpecSchema>;

const { shape } = pipelineSpecSchema;

/** A pipeline spec as submitted. It has no defaults, as they would override the project's pipeline file. */
export const pipelineRequestSchema = pipelineSpecSchema.partial({ source: true, steps: true, output: true }).extend({
  seed: shape.seed.unwrap().optional().describe("0 by default"),
  concurrency: shape.concurrency.unwrap().optional().describe("The most model calls in flight at once, 64 by default"),
  cache: shape.cache.unwrap().optional().describe("Unless false, reuse the replies of earlier runs"),
});
export type PipelineRequest = z.infer<typeof pipelineRequestSchema>;

/** A pipeline spec as it is stored, with its source dataset pinned and its inputs recorded. */
export type StoredPipeline = PipelineSpec & { inputs: PipelineInputs };

const pipelineResultSchema = z.object({
  dataset: z.string().describe("name@version. Runs that give the same rows give the same version"),
  counts: z.object({ written: z.int(), failed: z.int(), filtered: z.int() }),
  partial: z.boolean().describe("Whether `limit` left out some of the source"),
  usage: z.object({
    calls: z.int().describe("The number of model replies that the rows used"),
    reused: z.int().describe("How many of those replies came from earlier runs"),
    cost: z
      .number()
      .nullable()
      .describe("The cost of the new replies in US dollars. Null if the cost of any is unknown"),
  }),
  estimate: z
    .object({ source_rows: z.int(), written: z.int(), calls: z.int(), cost: z.number().nullable() })
    .optional()
    .describe("For a trial run: its figures scaled to the whole source, with reused replies at their original cost"),
});
export type PipelineResult = z.infer<typeof pipelineResultSchema>;
