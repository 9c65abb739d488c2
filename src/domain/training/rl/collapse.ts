import { knownMean } from "../../statistics/moments.ts";
import { formatPercent } from "../../text/quantities.ts";
import type { TrainingMetrics } from "../metrics.ts";

/** The number of steps that form the baseline. It is small because a run can collapse within ten steps. */
const FIRST_STEPS = 3;
/** The number of recent steps that are averaged, so that one unusual batch does not cause a warning. */
const RECENT_STEPS = 5;

/** A metric's mean over the first steps, the recent steps, and the steps just before those. NaN if it has none. */
type MetricTrend = (metric: string) => { first: number; before: number; now: number };

interface CollapseSign {
  /** The start of the warning, which also identifies it. */
  readonly title: string;
  /** Describes the evidence for this sign of collapse, or returns undefined if there is none. */
  seen(trend: MetricTrend): string | undefined;
  readonly advice: string;
}

const SIGNS: readonly CollapseSign[] = [
  {
    title: "Entropy is collapsing",
    seen(trend) {
      const { first, now } = trend("optim/entropy");
      if (now < first / 3 && !isGettingAnswersRight(trend))
        return `from ${first.toFixed(2)} to ${now.toFixed(2)} nats a token`;
    },
    advice:
      "A group of like replies teaches nothing. Lower learning_rate, or raise kl_penalty_coef or generation.temperature.",
  },
  {
    title: "Replies are repeating themselves",
    // High rewards do not suppress this warning, because repetition is a common way to game a lenient scorer.
    seen(trend) {
      const { first, now } = trend("replies/repetition");
      if (now > first + 0.25)
        return `repeated phrases went from ${formatPercent(first)} to ${formatPercent(now)} of a reply`;
    },
    advice: "Read the rollouts. If loops earn the reward, add one that they fail, or raise kl_penalty_coef.",
  },
  {
    title: "Replies are shrinking",
    seen(trend) {
      const { first, now } = trend("env/all/ac_tokens_per_turn");
      if (now < first / 2 && !isGettingAnswersRight(trend))
        return `from ${first.toFixed(1)} to ${now.toFixed(1)} tokens`;
    },
    advice: "Read the rollouts. If saying less earns more, add a reward for the content, or raise kl_penalty_coef.",
  },
  {
    title: "KL to the reference is running away",
    seen(trend) {
      const { before, now } = trend("kl_policy_base");
      const runaway = now > 0.5 && now > 1.5 * before;
      if (runaway && !isGettingAnswersRight(trend))
        return `from ${before.toFixed(2)} to ${now.toFixed(2)} nats a token`;
    },
    advice: "Raise kl_penalty_coef or lower learning_rate, and go on from an earlier checkpoint.",
  },
];

/**
 * Whether the policy is nearly always right, or is right more often than at first without giving every row the same
 * reply. This tells learning from collapse: a model that learns to output a label also gets short, low in entropy and
 * far from its starting weights.
 */
function isGettingAnswersRight(trend: MetricTrend): boolean {
  const oneReply = trend("replies/frac_commonest").now > 0.75;
  const rightness = [trend("env/all/reward/passed"), trend("replies/frac_exact")];
  return rightness.some(({ first, now }) => now >= 0.9 || (now >= first + 0.1 && !oneReply));
}

/** Returns a warning for each sign of policy collapse that shows at the last of these steps, keyed by its title. */
export function collapseSigns(steps: readonly TrainingMetrics[]): Map<string, string> {
  const warnings = new Map<string, string>();
  if (steps.length < FIRST_STEPS + RECENT_STEPS) return warnings;
  const trend: MetricTrend = (metric) => {
    const mean = (start: number, end?: number): number =>
      knownMean(steps.slice(start, end).map((step) => step[metric])) ?? Number.NaN;
    return { first: mean(0, FIRST_STEPS), before: mean(-2 * RECENT_STEPS, -RECENT_STEPS), now: mean(-RECENT_STEPS) };
  };
  for (const { title, seen, advice } of SIGNS) {
    const evidence = seen(trend);
    if (evidence) warnings.set(title, `${title} at step ${steps.length - 1}: ${evidence}. ${advice}`);
  }
  return warnings;
}

export function isCollapseWarning(warning: string): boolean {
  return SIGNS.some(({ title }) => warning.startsWith(title));
}
