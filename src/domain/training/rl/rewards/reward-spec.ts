import { z } from "zod";
import { maxCostSchema } from "../../../models/calls/settings.ts";
import {
  needsTarget,
  optionsOfName,
  SCORER_OPTIONS,
  type ScorerOptions,
  scorerNameOrOptions,
  type WrittenScorerOptions,
} from "../../../scoring/scorers/scorers.ts";
import { LIKELIHOOD_REWARDS, type LikelihoodOptions, likelihoodRewardOf } from "./likelihood-rewards.ts";

/** The name under which an environment's own reward is listed among an episode's rewards. */
export const ENVIRONMENT_PART = "environment";
/** A reward may not have one of these names, because built-in reward metrics use them. */
const RESERVED_NAMES = [ENVIRONMENT_PART, "total", "failed", "passed"];

export type RewardOptions = (ScorerOptions | LikelihoodOptions) & { weight: number };
type WrittenLikelihoodOptions = z.input<(typeof LIKELIHOOD_REWARDS)[LikelihoodOptions["type"]]["options"]>;
type WrittenRewardOptions = (WrittenScorerOptions | WrittenLikelihoodOptions) & { weight?: number };

const weight = z.number().default(1).describe("Below 0 for a penalty, or 0 to measure without training on it");
const unweighted: z.ZodObject[] = [...SCORER_OPTIONS, ...Object.values(LIKELIHOOD_REWARDS).map((r) => r.options)];
const weighted = unweighted.map((options): z.ZodObject => options.safeExtend({ weight })) as [z.ZodObject];
// Mapping over the schemas at run time loses their types, so the cast restores them.
const rewardOptionsSchema = z.discriminatedUnion("type", weighted) as unknown as z.ZodType<
  RewardOptions,
  WrittenRewardOptions
>;
export const REWARD_TYPES = unweighted.map(({ shape }) => shape.type.value as RewardOptions["type"]);

const rewardSpecSchema = scorerNameOrOptions(rewardOptionsSchema, REWARD_TYPES);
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

/** Expands a reward that is given only by name into its options, with every default filled in. */
export function rewardOptionsOf(spec: RewardSpec): RewardOptions {
  return typeof spec === "string" ? rewardOptionsSchema.parse(optionsOfName(spec, REWARD_TYPES)) : spec;
}

/** Returns the name under which a reward appears in rollouts and metrics. */
export function rewardName(spec: RewardSpec): string {
  return typeof spec === "string" ? spec : (spec.name ?? spec.type);
}

export function isScorer(options: ScorerOptions | LikelihoodOptions): options is ScorerOptions {
  return !(options.type in LIKELIHOOD_REWARDS);
}

export function rewardNeedsTarget(options: RewardOptions): boolean {
  return isScorer(options) ? needsTarget(options) : likelihoodRewardOf(options).needsTarget;
}
