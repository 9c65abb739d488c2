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

type PipelineFileKeys = z.input<typeof fileSchema>;

/** A step function, with declarations of the models that it calls and the columns that it writes. */
export interface CustomStep {
  /** The names of the models that the function calls, which are pinned with the run. */
  readonly models?: readonly string[];
  /** The columns that the function writes, so that later steps can be checked before the run. */
  readonly adds?: readonly string[];
  readonly run: StepFunction;
}

/** The contents of a file in `pipelines/`: the keys of a pipeline spec. `output` defaults to the file's name. */
export interface ProjectPipeline extends Omit<PipelineFileKeys, "steps"> {
  readonly steps: readonly (PipelineFileKeys["steps"][number] | StepFunction | CustomStep)[];
}

/** Adds type checking to the default export of a module in `pipelines/`. */
export function definePipeline(definition: ProjectPipeline): ProjectPipeline {
  return definition;
}

export interface PipelineDefinition {
  readonly description: string;
  readonly spec: z.output<typeof pipelineSpecSchema>;
  /** The functions of the custom steps, by step index. */
  readonly customSteps: ReadonlyMap<number, StepFunction>;
}

/** Parses a YAML file's or a module's pipeline. A spec is plain data, so functions become `custom` steps. */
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
  // A module without functions is fully described by the spec, so its hash need not be pinned.
  const module = hash !== undefined && customSteps.size > 0 ? { name, hash } : undefined;
  return { description: description.trim(), spec: { ...keys, kind: "pipeline", name, module, output }, customSteps };
}

export const pipelineListingSchema = z.object({
  name: z.string(),
  description: z.string(),
  file: z.string().describe("The file's path within the project"),
  output: z.string().nullable().describe("The dataset that it writes"),
  error: z.string().nullable().describe("Why the file cannot be used"),
});
export type PipelineListing = z.infer<typeof pipelineListingSchema>;
