// These names are kept apart from the schemas, so that the web page can import them without zod.
export const TRAINING_KINDS = ["sft", "dpo", "grpo", "distill"] as const;
export const KIND_NAMES = [...TRAINING_KINDS, "eval", "pipeline", "analysis"] as const;
export type KindName = (typeof KIND_NAMES)[number];

export function isKindName(name: string): name is KindName {
  return KIND_NAMES.some((kind) => kind === name);
}

export function isTrainingKind(name: string): boolean {
  return TRAINING_KINDS.some((kind) => kind === name);
}
