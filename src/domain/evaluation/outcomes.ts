import { z } from "zod";
import type { Score } from "../scoring/score.ts";
import type { EvalSample } from "./sample.ts";

export const outcomeSchema = z.enum(["right", "wrong", "unscored", "unparsed", "failed", "truncated"]);
export type Outcome = z.infer<typeof outcomeSchema>;
type ScoreOutcome = Exclude<Outcome, "failed" | "truncated">;

/** A score without a pass mark, such as a log-probability, is neither right nor wrong. */
export function outcomesOf({ value, extracted }: Score, pass: number | null): ScoreOutcome[] {
  const outcomes: ScoreOutcome[] = extracted === null ? ["unparsed"] : [];
  if (value === null) outcomes.push("unscored");
  else if (pass !== null) outcomes.push(value >= pass ? "right" : "wrong");
  return outcomes;
}

/** Under any of the scorers, which are given by name with their pass marks. */
export function hasOutcome(sample: EvalSample, outcome: Outcome, passes: ReadonlyMap<string, number | null>): boolean {
  if (outcome === "failed") return sample.status === "failed";
  if (outcome === "truncated") return sample.truncated;
  return [...passes].some(([name, pass]) => {
    const score = sample.scores[name];
    return score !== undefined && outcomesOf(score, pass).includes(outcome);
  });
}
