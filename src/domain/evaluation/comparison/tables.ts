import type { PairedTestResult } from "../../statistics/paired.ts";
import { formatInterval, scoreFormatFor } from "../../text/quantities.ts";
import type { Comparison } from "./comparison.ts";

/** Formats a paired test's numbers for display, in the units that reports and leaderboards use. */
export function formatPairedTest({ baseline_mean, candidate_mean, delta, ci95, p_value }: PairedTestResult): {
  means: string[];
  delta: string;
  ci95: string;
  p: string;
} {
  const means = [baseline_mean, candidate_mean];
  const unit = scoreFormatFor(means);
  return {
    means: means.map((mean) => (mean === null ? "-" : unit.value(mean))),
    delta: delta === null ? "-" : unit.change(delta) + unit.suffix,
    ci95: formatInterval(ci95, unit.change) || "-",
    p: p_value === null ? "-" : p_value < 1e-4 ? p_value.toExponential(1) : String(Number(p_value.toPrecision(3))),
  };
}

/** The table of compared scores: a header row, then one row for each scorer. */
export function scoreTable({ scores }: Comparison): string[][] {
  const rows = Object.entries(scores).map(([name, score]) => {
    const { means, delta, ci95, p } = formatPairedTest(score);
    const leftOut = score.left_out.baseline + score.left_out.candidate + score.left_out.both;
    return [name, ...means, delta, ci95, p, ...[score.improved, score.regressed, score.n, leftOut].map(String)];
  });
  return [
    ["Score", "Baseline", "Candidate", "Delta", "95% CI", "p", "Improved", "Regressed", "n", "Left out"],
    ...rows,
  ];
}

/** Tables of the differences in the eval specs, the training specs and the reused replies. Empty ones are omitted. */
export function differenceTables(comparison: Comparison): string[][][] {
  const { spec_differences, training_differences } = comparison;
  const cached = { key: "reused", baseline: comparison.baseline.cached, candidate: comparison.candidate.cached };
  const reused = cached.baseline + cached.candidate > 0 ? [cached] : [];
  const show = (value: unknown): string =>
    value === null ? "-" : typeof value === "string" ? value : JSON.stringify(value);
  return Object.entries({ "Eval spec": spec_differences, "Training spec": training_differences ?? [], Replies: reused })
    .filter(([, found]) => found.length > 0)
    .map(([title, found]) => [
      [title, "Baseline", "Candidate"],
      ...found.map(({ key, baseline, candidate }) => [key, show(baseline), show(candidate)]),
    ]);
}
