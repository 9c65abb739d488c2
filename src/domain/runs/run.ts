import { z } from "zod";
import type { AnalysisSpec } from "../analysis/analysis-spec.ts";
import type { PipelineResult, StoredPipeline } from "../data/pipelines/pipeline-spec.ts";
import type { EvalSpec } from "../evaluation/eval-spec.ts";
import { today } from "../models/renderers/prompt-date.ts";
import type { DpoResult, DpoSpec } from "../training/dpo-spec.ts";
import type { DistillResult, DistillSpecWithTeacher, GrpoResult, GrpoSpec } from "../training/rl/on-policy-spec.ts";
import type { ResolvedSpec, SftSpec } from "../training/training-spec.ts";
import type { TuneResult } from "../tuning/tune-result.ts";
import type { TuneSpec } from "../tuning/tune-spec.ts";
import { RUN_STATUSES, type RunKindName, type TrainingKind } from "./kind-names.ts";
import type { EvalResult, TrainingResult } from "./results.ts";

export const runStatusSchema = z.enum(RUN_STATUSES);
export type RunStatus = z.infer<typeof runStatusSchema>;

const progressSchema = z.object({
  stage: z.enum(["queued", "loading", "downloading", "training", "evaluating", "generating", "analysing", "tuning"]),
  done: z
    .number()
    .describe(
      "Bytes while downloading, steps while training, samples while evaluating, source rows while generating, seconds while tuning",
    ),
  total: z.number().describe("0 when the stage has nothing to count"),
  detail: z.string().optional().describe("Such as the file being downloaded"),
});
export type Progress = z.infer<typeof progressSchema>;

export const runSchema = z.object({
  id: z.string(),
  kind: z.string(),
  status: runStatusSchema,
  parent: z.string().nullable().describe("The run that this one is a part of, which starts, stops and deletes it"),
  spec: z.looseObject({ kind: z.string() }).describe("Fully resolved, with versions pinned"),
  progress: progressSchema,
  warnings: z.array(z.string()),
  result: z.record(z.string(), z.unknown()).nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  archived: z.boolean().describe("Hidden from lists. Its samples and checkpoints stay in use"),
  note: z.string().nullable().describe("Added afterwards. A note in the spec stays as it was submitted"),
  created_at: z.iso.datetime(),
  started_at: z.iso.datetime().nullable(),
  finished_at: z.iso.datetime().nullable(),
});

/** For each kind of run: the spec as it is stored, and the result. */
interface RunKindTypes {
  sft: { spec: ResolvedSpec<SftSpec>; result: TrainingResult };
  dpo: { spec: ResolvedSpec<DpoSpec>; result: DpoResult };
  grpo: { spec: ResolvedSpec<GrpoSpec>; result: GrpoResult };
  distill: { spec: ResolvedSpec<DistillSpecWithTeacher>; result: DistillResult };
  eval: { spec: EvalSpec; result: EvalResult };
  pipeline: { spec: StoredPipeline; result: PipelineResult };
  analysis: { spec: AnalysisSpec; result: Record<string, unknown> };
  tune: { spec: TuneSpec; result: TuneResult };
}

export type StoredSpec<Kind extends RunKindName = RunKindName> = RunKindTypes[Kind]["spec"];
export type RunResult<Kind extends RunKindName = RunKindName> = RunKindTypes[Kind]["result"];

/** Lets a program read any key of a spec or a result, as `unknown`, without first checking the run's kind. */
type UnknownKeys = Readonly<Record<string, unknown>>;

/** A run, as a union on `kind`. Checking `run.kind` gives `spec` and `result` their types. */
export type Run<Kind extends RunKindName = RunKindName> = {
  [Each in Kind]: Omit<z.infer<typeof runSchema>, "kind" | "spec" | "result"> & {
    kind: Each;
    spec: StoredSpec<Each> & UnknownKeys;
    result: (RunResult<Each> & UnknownKeys) | null;
  };
}[Kind];

export type TrainingRun = Run<TrainingKind>;

/**
 * The date that a run's prompts state, if their chat format states one. A run from version 0.1.0 uses the day that it
 * was made.
 */
export function promptDateOf({ spec, created_at }: Run): string {
  return typeof spec.prompt_date === "string" ? spec.prompt_date : today(new Date(created_at));
}

/** The fields of a run that a user may change. A key that is left out keeps its value. */
export const annotationSchema = z
  .strictObject({ archived: z.boolean().optional(), note: z.string().max(10_000).nullable().optional() })
  .refine(({ archived, note }) => archived !== undefined || note !== undefined, "give `archived`, `note` or both.");
export type RunAnnotation = z.infer<typeof annotationSchema>;

/** The metrics of one training step, as a flat object. A value that is not a finite number is null. */
export const stepMetricsSchema = z.object({ step: z.int() }).catchall(z.number().nullable());
export type StepMetrics = z.infer<typeof stepMetricsSchema>;

/** One unit of a run's output. Each kind of run adds its own fields. */
export const sampleSchema = z.looseObject({ index: z.int() });
export type Sample = z.infer<typeof sampleSchema>;

/** What `GET /v1/runs/{id}/events` sends: `event` is the SSE event's name, and `data` its JSON. */
export type RunEvent =
  { readonly event: "run"; readonly data: Run } | { readonly event: "metrics"; readonly data: StepMetrics };
