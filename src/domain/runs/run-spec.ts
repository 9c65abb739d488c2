import type { z } from "zod";
import type { analysisSpecSchema } from "../analysis/analysis-spec.ts";
import type { pipelineRequestSchema } from "../data/pipelines/pipeline-spec.ts";
import type { evalRequestSchema } from "../evaluation/eval-spec.ts";
import type { dpoSpecSchema } from "../training/dpo-spec.ts";
import type { distillSpecSchema } from "../training/rl/distill-spec.ts";
import type { grpoSpecSchema } from "../training/rl/grpo-spec.ts";
import type { sftSpecSchema } from "../training/training-spec.ts";

/** A run's spec as it is written, before defaults are filled in. */
export type RunSpec = z.input<
  | typeof sftSpecSchema
  | typeof dpoSpecSchema
  | typeof grpoSpecSchema
  | typeof distillSpecSchema
  | typeof evalRequestSchema
  | typeof pipelineRequestSchema
  | typeof analysisSpecSchema
>;
