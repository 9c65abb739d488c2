import { z } from "zod";
import { maxCostSchema } from "../../../models/calls/settings.ts";
import { nameOrOptions } from "../../../runs/name-or-options.ts";
import { needsTarget, SCORER_OPTIONS, type ScorerOptions } from "../../../scoring/scorers/scorers.ts";
import { LIKELIHOOD_REWARDS, type LikelihoodOptions, likelihoodRewardOf } from "./likelihood-rewards.ts";

/** The name of what an environment itself gives, among an episode's parts. */
export const ENVIRONMENT_PART = "environment";
/** Metrics keep these names for themselves. */
const RESERVED_NAMES = [ENVIRONMENT_PART, "total", "failed", "passed"];

export type RewardOptions = (ScorerOptions | LikelihoodOptions) & { weight: number };

const weight = z.number().default(1).describe("Below 0 for a penalty, or 0 to measure without training on it");
const unweighted: z.ZodObject[] = [...SCORER_OPTIONS, ...Object.values(LIKELIHOOD_REWARDS).map((r) => r.options)];
const weighted = unweighted.map((options): z.ZodObject => options.safeExtend({ weight })) as [z.ZodObject];
// A table mapped at run time loses its types, so the union is given them back.
const rewardOptionsSchema = z.discriminatedUnion("type", weighted) as unknown as z.ZodType<RewardOptions>;
const TYPES = unweighted.map(({ shape }) => shape.type.value as RewardOptions["type"]);

const rewardSpecSchema = nameOrOptions(rewardOptionsSchema, TYPES);
export type RewardSpec = z.infer<typeof rewardSpecSchema>;

/** The keys of a spec that say how episodes are rewarded. */
export const rewardSettingsSchema = z.strictObject({
  rewards: z
    .array(rewardSpecSchema)
    .refine(
      (all) => new Set(all.map(rewardName)).size === all.length,
      "list each reward once, or give each its own `name`.",
    )
    .refine(
      (all) => !all.some((spec) => RESERVED_NAMES.includes(rewardName(spec))),
      `these names are taken: ${RESERVED_NAMES.join(", ")}. Choose another \`name\`.`,
    )
    .default([])
    .describe("Summed by weight: any eval scorer, inverse_loss or answer_coverage"),
  max_cost: maxCostSchema.optional(),
});
export type RewardSettings = z.infer<typeof rewardSettingsSchema>;

/** With every default filled in. */
export function rewardOptionsOf(spec: RewardSpec): RewardOptions {
  return typeof spec === "string" ? rewardOptionsSchema.parse({ type: spec }) : spec;
}

/** The key of its values in rollouts and metrics. */
export function rewardName(spec: RewardSpec): string {
  return typeof spec === "string" ? spec : (spec.name ?? spec.type);
}

export function isScorer(options: ScorerOptions | LikelihoodOptions): options is ScorerOptions {
  return !(options.type in LIKELIHOOD_REWARDS);
}

export function rewardNeedsTarget(options: RewardOptions): boolean {
  return isScorer(options) ? needsTarget(options) : likelihoodRewardOf(options).needsTarget;
}
