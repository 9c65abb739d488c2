// The kinds and statuses of runs are kept apart from the schemas, so that the web page can import them without zod.
export const TRAINING_KINDS = ["sft", "dpo", "grpo", "distill"] as const;
export const KIND_NAMES = ["tune", ...TRAINING_KINDS, "eval", "pipeline", "analysis"] as const;
export type TrainingKind = (typeof TRAINING_KINDS)[number];
export type RunKindName = (typeof KIND_NAMES)[number];

export function isKindName(name: string): name is RunKindName {
  return KIND_NAMES.some((kind) => kind === name);
}

export function isTrainingKind(name: string): boolean {
  return TRAINING_KINDS.some((kind) => kind === name);
}

export function isTrainingRun<Run extends { kind: RunKindName }>(
  run: Run,
): run is Extract<Run, { kind: TrainingKind }> {
  return isTrainingKind(run.kind);
}

export const RUN_STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"] as const;
export const UNFINISHED = ["queued", "running"] as const;

export function isFinished(status: (typeof RUN_STATUSES)[number]): boolean {
  return !UNFINISHED.some((unfinished) => unfinished === status);
}
