import { knownMean } from "../../statistics/moments.ts";
import { formatPercent } from "../../text/quantities.ts";
import type { Metrics } from "../metrics.ts";

/** Few, because a run can collapse within ten steps. */
const FIRST_STEPS = 3;
/** Enough that one odd batch raises no alarm. */
const RECENT_STEPS = 5;

/** A metric's mean over the first steps, the latest ones, and those just before the latest. NaN where it has none. */
type MetricTrend = (metric: string) => { first: number; before: number; now: number };

interface CollapseSign {
  /** Opens the warning, and so identifies it. */
  readonly title: string;
  /** What was seen, if the sign shows. */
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
    // Passing is no excuse here: saying a thing again and again is how a lenient checker is gamed.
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
 * A model that learns to name a label gets short, certain and far from where it began, just as one that collapses
 * does. What tells them apart is being right: nearly always, or more often and not by giving every row one reply.
 */
function isGettingAnswersRight(trend: MetricTrend): boolean {
  const oneReply = trend("replies/frac_commonest").now > 0.75;
  const rightness = [trend("env/all/reward/passed"), trend("replies/frac_exact")];
  return rightness.some(({ first, now }) => now >= 0.9 || (now >= first + 0.1 && !oneReply));
}

/** The signs that show at the last of these steps, each as a warning, by title. */
export function collapseSigns(steps: readonly Metrics[]): Map<string, string> {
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
