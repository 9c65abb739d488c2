import { z } from "zod";
import { pinnedEmbedderSchema } from "../../models/embedding-model.ts";

const modelInputSchema = z.object({
  resolved: z.string().describe("The provider and the model, with any revision and adapter"),
  settings_hash: z.string().describe("Of the sampling settings in its entry under `models`"),
  system_prompt_hash: z.string().nullable(),
  prompt_version: z.string().nullable().describe("If the system prompt is a project prompt"),
});
export type ModelInput = z.infer<typeof modelInputSchema>;

/** All that a run's rows depend on. Its output is out of date once any of it would be different. */
export const pipelineInputsSchema = z.object({
  spec_hash: z.string().describe("Of the steps, the seed, and the source as named"),
  module_hash: z.string().nullable(),
  dataset: z.string().nullable().describe("The source dataset, as name@version"),
  documents: z.record(z.string(), z.string()).describe("The hash of each document's text, by path"),
  models: z.record(z.string(), modelInputSchema).describe("By the name in the spec"),
  embedders: z.record(z.string(), pinnedEmbedderSchema).optional().describe("Those of `deduplicate`, by name"),
  collections: z.record(z.string(), z.string()).optional().describe("The revision of each that is searched, by name"),
});
export type PipelineInputs = z.infer<typeof pipelineInputsSchema>;
