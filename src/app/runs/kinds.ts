import { z } from "zod";
import { KIND_NAMES, type KindName } from "../../domain/runs/kind-names.ts";
import { validate } from "../../domain/validation.ts";
import { analysis } from "../analysis/analysis.ts";
import { pipeline } from "../data/pipelines/pipeline.ts";
import { evaluation } from "../evaluation/eval.ts";
import { dpo } from "../training/dpo.ts";
import { onFreshData } from "../training/on-fresh-data.ts";
import { distill } from "../training/rl/distill.ts";
import { grpo } from "../training/rl/grpo.ts";
import { sft } from "../training/sft.ts";
import type { RunKind } from "./run-kind.ts";

const RUN_KINDS = {
  sft: onFreshData(sft),
  dpo: onFreshData(dpo),
  grpo: onFreshData(grpo),
  distill: onFreshData(distill),
  eval: evaluation,
  pipeline,
  analysis,
} satisfies Record<KindName, RunKind>;

export const kindNameSchema = z.enum(KIND_NAMES);

const kindSchema = z.looseObject({ kind: kindNameSchema }, 'A spec must be an object, such as {"kind": "sft", ...}.');

export const runSpecSchema = z.union(Object.values(RUN_KINDS).map((kind) => kind.schema));

export function kindOf(spec: unknown): RunKind {
  return RUN_KINDS[validate(kindSchema, spec, "invalid_spec").kind];
}
