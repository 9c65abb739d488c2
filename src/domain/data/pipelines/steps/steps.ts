import { z } from "zod";
import { chat, custom, expand, filter, retrieve, sample } from "./basic-steps.ts";
import { chunk } from "./chunk.ts";
import { deduplicate } from "./deduplicate.ts";
import { extract } from "./extract.ts";
import { generate, rewrite } from "./generation-steps.ts";
import { judge } from "./judge.ts";
import { pairs } from "./pairs.ts";
import type { StepDefinition } from "./step.ts";

/** The built-in pipeline steps. Each key is the `type` in its definition's options. */
const STEPS = {
  custom,
  generate,
  chunk,
  expand,
  extract,
  judge,
  filter,
  sample,
  rewrite,
  deduplicate,
  retrieve,
  pairs,
  chat,
};

type StepOptionsSchema = (typeof STEPS)[keyof typeof STEPS]["options"];

export const stepSpecSchema = z.discriminatedUnion(
  "type",
  Object.values(STEPS).map(({ options }) => options) as [StepOptionsSchema, ...StepOptionsSchema[]],
);
export type StepSpec = z.infer<typeof stepSpecSchema>;

export function definitionOf({ type }: StepSpec): StepDefinition {
  return STEPS[type];
}

/** Returns the distinct chat models that these steps call. */
export function modelsOf(steps: readonly StepSpec[]): string[] {
  return [...new Set(steps.flatMap((step) => definitionOf(step).models?.(step) ?? []))];
}

export function embeddersOf(steps: readonly StepSpec[]): string[] {
  return [...new Set(steps.flatMap((step) => definitionOf(step).embedders?.(step) ?? []))];
}
