import { z } from "zod";
import { nameOrOptions } from "../../runs/name-or-options.ts";
import { choice } from "./choice.ts";
import { ifeval } from "./ifeval.ts";
import { jsonSchema } from "./json-schema.ts";
import { math } from "./math.ts";
import { numeric } from "./numeric.ts";
import { pattern } from "./pattern.ts";
import { rubric } from "./rubric.ts";
import type { Scorer, ScorerCheckContext, ScorerDefinition, ScorerServices, ScoreScale } from "./scorer.ts";
import { targetLogprob } from "./target-logprob.ts";
import { contains, exact, f1, sameDecision } from "./text.ts";
import { command, custom } from "./user-defined.ts";

/** Each key is the `type` in its definition's options. */
const SCORERS = {
  exact,
  contains,
  pattern,
  f1,
  numeric,
  choice,
  math,
  json_schema: jsonSchema,
  target_logprob: targetLogprob,
  ifeval,
  same_decision: sameDecision,
  rubric,
  command,
  custom,
};

export type ScorerType = keyof typeof SCORERS;
type OptionsSchema = (typeof SCORERS)[ScorerType]["options"];
export type ScorerOptions = z.output<OptionsSchema>;

export const SCORER_OPTIONS = Object.values(SCORERS).map(({ options }) => options);
const scorerOptionsSchema = z.discriminatedUnion("type", SCORER_OPTIONS as [OptionsSchema, ...OptionsSchema[]]);

export const scorerSpecSchema = nameOrOptions(scorerOptionsSchema, Object.keys(SCORERS) as ScorerType[]);
export type ScorerSpec = z.infer<typeof scorerSpecSchema>;

/** With every default filled in. */
export function optionsOf(spec: ScorerSpec): ScorerOptions {
  return typeof spec === "string" ? scorerOptionsSchema.parse({ type: spec }) : spec;
}

/** The key of its scores in samples and results. */
export function scorerName(spec: ScorerSpec): string {
  return typeof spec === "string" ? spec : (spec.name ?? spec.type);
}

export function needsTarget(spec: ScorerSpec): boolean {
  return definitionOf(spec).needsTarget(optionsOf(spec));
}

export function scaleOf(spec: ScorerSpec): ScoreScale {
  return definitionOf(spec).scale(optionsOf(spec));
}

export async function checkScorer(spec: ScorerSpec, preflight: ScorerCheckContext): Promise<void> {
  await definitionOf(spec).check?.(optionsOf(spec), preflight);
}

export function createScorer(spec: ScorerSpec, tools: ScorerServices): Scorer {
  const score = definitionOf(spec).create(optionsOf(spec), tools);
  if (!needsTarget(spec)) return score;
  return (answer, signal) => {
    const targets = answer.targets.filter((target) => target.trim() !== "");
    if (targets.length === 0) return { value: null, reason: "The row has no target." };
    return score({ ...answer, targets }, signal);
  };
}

function definitionOf(spec: ScorerSpec): ScorerDefinition {
  return SCORERS[typeof spec === "string" ? spec : spec.type];
}
