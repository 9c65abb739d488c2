import { z } from "zod";
import type { Score } from "../scoring/score.ts";
import { needsTarget, readsToolCalls, type ScorerSpec, scorerName } from "../scoring/scorers/scorers.ts";
import { type EvalSample, targetsOf } from "./sample.ts";

export const outcomeSchema = z.enum(["right", "wrong", "unscored", "unparsed", "failed", "truncated"]);
export type SampleOutcome = z.infer<typeof outcomeSchema>;
type ScoreOutcome = Exclude<SampleOutcome, "failed" | "truncated">;

/** Classifies a score. One without a pass mark, such as a log-probability, is neither right nor wrong. */
export function outcomesOf({ value, extracted }: Score, pass: number | null): ScoreOutcome[] {
  const outcomes: ScoreOutcome[] = extracted === null ? ["unparsed"] : [];
  if (value === null) outcomes.push("unscored");
  else if (pass !== null) outcomes.push(value >= pass ? "right" : "wrong");
  return outcomes;
}

/** Whether a sample has an outcome under any of the scorers. `passes` maps each scorer's name to its pass mark. */
export function hasOutcome(
  sample: EvalSample,
  outcome: SampleOutcome,
  passes: ReadonlyMap<string, number | null>,
): boolean {
  if (outcome === "failed") return sample.status === "failed";
  if (outcome === "truncated") return sample.truncated;
  return [...passes].some(([name, pass]) => {
    const score = sample.scores[name];
    return score !== undefined && outcomesOf(score, pass).includes(outcome);
  });
}

/** Whether a scorer needs a target that the row lacks. Such a row does not count as a missing score. */
export function isUntargeted(sample: Pick<EvalSample, "target" | "target_calls">, scorer: ScorerSpec): boolean {
  if (sample.target_calls?.length && readsToolCalls(scorer)) return false;
  return targetsOf(sample).length === 0 && needsTarget(scorer);
}

/** Why a sample lacks a score that one of the scorers should have given, or undefined if no score is missing. */
export function missingScoreReason(sample: EvalSample, scorers: readonly ScorerSpec[]): string | undefined {
  if (sample.status === "scored") return undefined;
  if (sample.status === "failed") return sample.error ?? "The call failed.";
  const silent = scorers.find((each) => sample.scores[scorerName(each)]?.value == null && !isUntargeted(sample, each));
  return silent && `${scorerName(silent)}: ${sample.scores[scorerName(silent)]?.reason ?? "It gave no score."}`;
}
