import { z } from "zod";
import { analysisSpecSchema } from "../analysis/analysis-spec.ts";
import { pipelineRequestSchema } from "../data/pipelines/pipeline-spec.ts";
import { evalRequestSchema } from "../evaluation/eval-spec.ts";
import { dpoSpecSchema } from "../training/dpo-spec.ts";
import { distillSpecSchema, grpoSpecSchema } from "../training/rl/on-policy-spec.ts";
import { sftSpecSchema } from "../training/training-spec.ts";
import { tuneRequestSchema } from "../tuning/tune-spec.ts";
import { validate } from "../validation.ts";
import { KIND_NAMES, type RunKindName } from "./kind-names.ts";

/** The schema of a submitted spec, for each kind of run. */
export const SPEC_SCHEMAS = {
  sft: sftSpecSchema,
  dpo: dpoSpecSchema,
  grpo: grpoSpecSchema,
  distill: distillSpecSchema,
  eval: evalRequestSchema,
  pipeline: pipelineRequestSchema,
  analysis: analysisSpecSchema,
  tune: tuneRequestSchema,
} satisfies Record<RunKindName, z.ZodType>;

/** Describes the specs of all kinds, for the API's document and the manual. */
export const runSpecSchema = z.union(Object.values(SPEC_SCHEMAS));

/** A spec as a user writes it, before defaults are filled in. */
export type RunSpec<Kind extends RunKindName = RunKindName> = z.input<(typeof SPEC_SCHEMAS)[Kind]>;

/** A submitted spec once it has passed its schema. */
export type ParsedSpec<Kind extends RunKindName = RunKindName> = z.output<(typeof SPEC_SCHEMAS)[Kind]>;

export const kindNameSchema = z.enum(KIND_NAMES);

const kindSchema = z.looseObject({ kind: kindNameSchema }, 'A spec must be an object, such as {"kind": "sft", ...}.');

/** Checks a spec against the schema of its own kind, which gives clearer errors than the union would. */
export function parseSpec(input: unknown): ParsedSpec {
  const { kind } = validate(kindSchema, input, "invalid_spec");
  return validate(SPEC_SCHEMAS[kind], input, "invalid_spec");
}
