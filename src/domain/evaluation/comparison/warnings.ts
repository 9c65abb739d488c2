import { isWithinMissingLimit, MAX_MISSING_PERCENT } from "../missing-scores.ts";
import type { Comparison, ScoreComparison } from "./comparison.ts";

type ComparisonWithoutWarnings = Omit<Comparison, "warnings">;

const FEW_ROWS = 30;

/** The spec keys that change the test itself. The system prompt is not listed, because it is part of what is tested. */
const SETTINGS = ["columns", "solvers", "generation", "repeats"];

/** The reasons to doubt that a difference in score is a difference between the models. */
export function warningsFor(findings: ComparisonWithoutWarnings): string[] {
  const { baseline, candidate, scores, missing_scores, spec_differences } = findings;
  const settings = spec_differences.map(({ key }) => key).filter((key) => SETTINGS.includes(key.split(".")[0] ?? ""));
  return [
    baseline.id === candidate.id && `${baseline.id} is being compared with itself.`,
    ...[baseline, candidate].map(
      ({ id, status }) => status !== "succeeded" && `${id} is ${status}, so only its samples so far are compared.`,
    ),
    baseline.dataset !== candidate.dataset &&
      `The datasets differ (${baseline.dataset} and ${candidate.dataset}), so rows are paired by question and target.`,
    overlapWarning(findings),
    settings.length > 0 && `The runs differ in ${settings.join(", ")}, which can move scores whatever the model.`,
    missing_scores.length > 0 &&
      `${candidate.id} was not scored by ${missing_scores.join(", ")}. Regrade its replies to compare them.`,
    ...Object.entries(scores).flatMap(([name, score]) => scoreWarnings(name, score, findings)),
  ].filter((warning) => typeof warning === "string");
}

function overlapWarning({ baseline, candidate, shared_rows }: ComparisonWithoutWarnings): string | false {
  if (shared_rows === Math.max(baseline.rows, candidate.rows) && shared_rows > 0) return false;
  const sizes = `${baseline.id} has ${baseline.rows} and ${candidate.id} has ${candidate.rows}`;
  const shared = shared_rows === 0 ? "no rows" : `only ${shared_rows} of their rows`;
  return `The runs share ${shared}: ${sizes}. Give both the same dataset, limit and seed.`;
}

function scoreWarnings(
  name: string,
  { n, left_out, same_scorer, incomplete }: ScoreComparison,
  findings: ComparisonWithoutWarnings,
): (string | false)[] {
  const { baseline, candidate, shared_rows } = findings;
  return [
    !same_scorer && `${name} has other options, another judge or another reducer in each run. Regrade one to match.`,
    incomplete.length > 0 &&
      `${name} is not compared, as it lacks over ${MAX_MISSING_PERCENT} of its scores in ${incomplete.join(" and ")}.`,
    !isWithinMissingLimit(shared_rows - n, shared_rows) &&
      `${name} leaves out ${shared_rows - n} of ${shared_rows} shared rows as unscored or failed: ` +
        `${left_out.baseline} in ${baseline.id}, ${left_out.candidate} in ${candidate.id} and ${left_out.both} in both.`,
    n > 0 && n < FEW_ROWS && `${name} rests on few rows (${n}), so only a large change can show.`,
  ];
}
