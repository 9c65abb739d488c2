import { z } from "zod";
import { nameOrOptions, typeOf } from "../../runs/name-or-options.ts";
import type { CorpusMetric } from "../../statistics/corpus.ts";
import { choice } from "./choice.ts";
import { ifeval } from "./ifeval.ts";
import { json, toolCalls } from "./json.ts";
import { macroF1 } from "./macro-f1.ts";
import { math } from "./math.ts";
import { numeric } from "./numeric.ts";
import { jsonSchema, pattern } from "./output-format.ts";
import { rubric } from "./rubric.ts";
import {
  PASS_OR_FAIL,
  type Scorer,
  type ScorerDefinition,
  type ScorerServices,
  type ScorerValidationContext,
  type ScorerValueRange,
  scorerNameSchema,
} from "./scorer.ts";
import { targetLogprob } from "./target-logprob.ts";
import { contains, exact, f1, sameDecision } from "./text.ts";
import { bleu, chrf, rougeL } from "./text-overlap.ts";
import { command, custom } from "./user-defined.ts";

/** Every scorer. To add one, define it with `defineScorer` and list it here. */
const SCORERS = [
  exact,
  contains,
  pattern,
  f1,
  numeric,
  choice,
  math,
  macroF1,
  bleu,
  chrf,
  rougeL,
  json,
  toolCalls,
  jsonSchema,
  targetLogprob,
  ifeval,
  sameDecision,
  rubric,
  command,
  custom,
];

type AnyScorerSchema = (typeof SCORERS)[number]["options"];
export type ScorerOptions = z.output<AnyScorerSchema>;
export type WrittenScorerOptions = z.input<AnyScorerSchema>;

export const SCORER_OPTIONS = SCORERS.map(({ options }) => options);
const scorerOptionsSchema = z.discriminatedUnion("type", SCORER_OPTIONS as [AnyScorerSchema, ...AnyScorerSchema[]]);

export const SCORER_TYPES = SCORER_OPTIONS.map(({ shape }) => shape.type.value);

/** Any text, written so that an editor still suggests the built-in names beside it. */
type FunctionName = string & Record<never, never>;

/** Like `nameOrOptions`, but a name that is none of the types stands for the user's own function of that name. */
export function scorerNameOrOptions<Options extends z.ZodType, Type extends string>(options: Options, types: Type[]) {
  const isOwn = (name: string): boolean => !types.some((type) => type === name);
  // Aborting leaves the error for a built-in name, such as a missing option, to the branch that knows the name.
  const own: z.ZodType<FunctionName, FunctionName> = scorerNameSchema.refine(isOwn, { abort: true });
  return z.union([...nameOrOptions(options, types).options, own]);
}

/** The options that a bare name stands for, before defaults are filled in. */
export function optionsOfName(name: string, types: readonly string[]): { type: string; name?: string } {
  return types.includes(name) ? { type: name } : { type: "custom", name };
}

export const scorerSpecSchema = scorerNameOrOptions(scorerOptionsSchema, SCORER_TYPES);
export type ScorerSpec = z.infer<typeof scorerSpecSchema>;

export function optionsOf(spec: ScorerSpec): ScorerOptions {
  return typeof spec === "string" ? scorerOptionsSchema.parse(optionsOfName(spec, SCORER_TYPES)) : spec;
}

/** The key under which a scorer's scores are stored in samples and results. */
export function scorerName(spec: ScorerSpec): string {
  return typeof spec === "string" ? spec : (spec.name ?? spec.type);
}

export function needsTarget(spec: ScorerSpec): boolean {
  return definitionOf(spec).needsTarget(optionsOf(spec));
}

export function readsToolCalls(spec: ScorerSpec): boolean {
  return definitionOf(spec).readsToolCalls ?? false;
}

/** Undefined for a scorer whose score over many rows is their mean. */
export function corpusMetricOf(spec: ScorerSpec): CorpusMetric | undefined {
  return definitionOf(spec).corpus;
}

export function scaleOf(spec: ScorerSpec): ScorerValueRange {
  return definitionOf(spec).scale?.(optionsOf(spec)) ?? PASS_OR_FAIL;
}

export async function checkScorer(spec: ScorerSpec, context: ScorerValidationContext): Promise<void> {
  await definitionOf(spec).check?.(optionsOf(spec), context);
}

export function createScorer(spec: ScorerSpec, services: ScorerServices): Scorer {
  const score = definitionOf(spec).create(optionsOf(spec), services);
  if (!needsTarget(spec)) return score;
  return (answer, signal) => {
    const calls = readsToolCalls(spec) ? answer.target_calls : undefined;
    const targets = calls?.length ? [JSON.stringify(calls)] : answer.targets.filter((target) => target.trim() !== "");
    if (targets.length === 0) return { value: null, reason: "The row has no target." };
    return score({ ...answer, targets }, signal);
  };
}

function definitionOf(spec: ScorerSpec): ScorerDefinition {
  const type = typeOf(spec);
  return (SCORERS.find(({ options }) => options.shape.type.value === type) ?? custom) as ScorerDefinition;
}
