import { needsTarget, type ScorerSpec, scorerName } from "../scoring/scorers/scorers.ts";
import { type EvalSample, targetsOf } from "./sample.ts";

/** A row without a target is no part of the task for a scorer that needs one, whichever model answers it. */
export function isUntargeted(sample: Pick<EvalSample, "target">, scorer: ScorerSpec): boolean {
  return targetsOf(sample).length === 0 && needsTarget(scorer);
}

/** Why the sample lacks a score that it should have, from any of these scorers. Undefined if it lacks none. */
export function whyLost(sample: EvalSample, scorers: readonly ScorerSpec[]): string | undefined {
  if (sample.status === "scored") return undefined;
  if (sample.status === "failed") return sample.error ?? "The call failed.";
  const silent = scorers.find((each) => sample.scores[scorerName(each)]?.value == null && !isUntargeted(sample, each));
  return silent && `${scorerName(silent)}: ${sample.scores[scorerName(silent)]?.reason ?? "It gave no score."}`;
}
