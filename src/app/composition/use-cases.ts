import type { Container, Newable } from "inversify";
import { AnalysisKind } from "../analysis/analysis.ts";
import { SteeringDirections } from "../analysis/steering-directions.ts";
import { PipelineKind } from "../data/pipelines/pipeline.ts";
import { EvalKind } from "../evaluation/eval.ts";
import { RUN_KIND, type RunKind } from "../runs/kinds.ts";
import { TinkerCheckpoints } from "../serving/tinker/checkpoints.ts";
import { TOKENS } from "../tokens.ts";
import { DpoKind } from "../training/dpo.ts";
import { DistillKind } from "../training/rl/distill.ts";
import { GrpoKind } from "../training/rl/grpo.ts";
import { SftKind } from "../training/sft.ts";

const RUN_KINDS: readonly Newable<RunKind>[] = [
  SftKind,
  DpoKind,
  GrpoKind,
  DistillKind,
  EvalKind,
  PipelineKind,
  AnalysisKind,
];

/** Binds the use cases that are asked for by a token. The container binds any other when it is first asked for. */
export function bindUseCases(container: Container): void {
  for (const kind of RUN_KINDS) container.bind(RUN_KIND).to(kind);
  container.bind(TOKENS.directions).toDynamicValue((context) => context.get(SteeringDirections));
  container.bind(TOKENS.servedCheckpoints).toDynamicValue((context) => context.get(TinkerCheckpoints));
}
