import { z } from "zod";
import { validate } from "../../validation.ts";
import { pipelineSpecSchema } from "./pipeline-spec.ts";
import type { StepFunction } from "./steps/step.ts";

const { shape } = pipelineSpecSchema;

const fileSchema = pipelineSpecSchema.omit({ module: true, inputs: true }).extend({
  kind: shape.kind.optional(),
  description: z.string().default(""),
  output: shape.output.optional(),
});

type FileKeys = z.input<typeof fileSchema>;

/** A function with what cannot be seen from outside it. */
export interface CustomStep {
  /** Those that it asks, which are pinned with the run. */
  readonly models?: readonly string[];
  /** The columns that it writes, so that later steps can be checked before the run. */
  readonly adds?: readonly string[];
  readonly run: StepFunction;
}

/** A file in `pipelines/`: the keys of a pipeline spec. Its `output` is the file's name by default. */
export interface ProjectPipeline extends Omit<FileKeys, "steps"> {
  readonly steps: readonly (FileKeys["steps"][number] | StepFunction | CustomStep)[];
}

/** Gives a module's default export its types. */
export function definePipeline(definition: ProjectPipeline): ProjectPipeline {
  return definition;
}

export interface PipelineDefinition {
  readonly description: string;
  readonly spec: z.output<typeof pipelineSpecSchema>;
  /** By their place among the steps. */
  readonly customSteps: ReadonlyMap<number, StepFunction>;
}

/** Reads what a YAML file holds or a module exports. A spec is data, so each function leaves a stand-in there. */
export function parseProjectPipeline(
  written: Readonly<Record<string, unknown>>,
  { name, hash }: { name: string; hash?: string },
): PipelineDefinition {
  const customSteps = new Map<number, StepFunction>();
  const standIn = (step: unknown, index: number): unknown => {
    const { run, ...options } = typeof step === "function" ? { run: step } : Object(step);
    if (typeof run !== "function") return step;
    customSteps.set(index, run);
    return { ...options, type: "custom", index };
  };
  const steps = Array.isArray(written.steps) ? written.steps.map(standIn) : written.steps;
  const { description, output = name, ...keys } = validate(fileSchema, { ...written, steps }, "invalid_config");
  if (keys.name !== undefined && keys.name !== name) throw new Error(`name: it must be the file's, "${name}".`);
  // Without functions, all that the module does is in the spec.
  const module = hash !== undefined && customSteps.size > 0 ? { name, hash } : undefined;
  return { description: description.trim(), spec: { ...keys, kind: "pipeline", name, module, output }, customSteps };
}

export const pipelineListingSchema = z.object({
  name: z.string(),
  description: z.string(),
  file: z.string().describe("Within the project"),
  output: z.string().nullable().describe("The dataset that it writes"),
  error: z.string().nullable().describe("Why the file cannot be used"),
});
export type PipelineListing = z.infer<typeof pipelineListingSchema>;
