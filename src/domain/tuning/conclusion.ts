import { conclusionOf } from "../statistics/conclusion.ts";
import { formatCount, formatInterval, formatPercent, formatPValue } from "../text/quantities.ts";
import type { TuneResult } from "./tune-result.ts";

type Findings = Omit<TuneResult, "conclusion" | "seconds">;

const METRIC_WORDS: Partial<Record<string, string>> = {
  json: "field F1",
  macro_f1: "macro F1",
  chrf: "chrF",
  bleu: "BLEU",
  rouge_l: "ROUGE-L",
  f1: "word F1",
};

export function metricInWords(metric: string): string {
  return METRIC_WORDS[metric] ?? metric;
}

/** With fewer test rows than this, even a good model may not be significantly better than chance. */
const FEW_TEST_ROWS = 30;
const LARGE_GAIN = 0.2;

/** Says in a few sentences what a tune run's figures mean. */
export function concludeTune(findings: Findings): string[] {
  const { winner, metric, test, learned } = findings;
  const interval = test.ci95 ? `95% CI ${formatInterval(test.ci95, formatPercent)}, ` : "";
  const headline =
    `${winner} won, with ${percent(test.mean)} ${metricInWords(metric)} on the test rows ` +
    `(${interval}n = ${formatCount(test.n)}).`;
  if (!learned)
    return [
      headline,
      conclusionOf(findings.baseline) === "worse" ? besideBaseline(findings) : nothingLearned(findings),
    ];
  return [headline, besideBaseline(findings), ...aboutMoreRows(findings)];
}

function nothingLearned({ test, chance }: Findings): string {
  const fact = `no significantly better than the ${percent(chance.test.mean)} of a guess that ignores the input`;
  if (test.n < FEW_TEST_ROWS)
    return `That is ${fact}. So few test rows cannot show that anything was learned: add rows.`;
  if ((chance.delta ?? 0) >= LARGE_GAIN) {
    return `That looks good, but is ${fact}. It rests on too few test rows, such as those of a rare class: add more of them.`;
  }
  return `Nothing was learned: that is ${fact}. Check that each target belongs to its input, and follows from it.`;
}

function besideBaseline({ winner, test, baseline, candidates }: Findings): string {
  if (baseline.name === winner) {
    return candidates.some(({ trained, model }) => trained && model !== null)
      ? "Training did not help: no trained candidate beat it on the validation rows."
      : "No candidate was trained, so it is not known whether training would help.";
  }
  const { delta, ci95, p_value } = baseline;
  const points = (change: number): string => (100 * change).toFixed(1);
  const rival = `the ${percent(baseline.test.mean)} of ${baseline.name}, the best candidate that needed no training`;
  const evidence = p_value === null ? "" : ` (95% CI ${formatInterval(ci95, points)} points, ${formatPValue(p_value)})`;
  const gap = delta ? `${points(Math.abs(delta))} points ${delta < 0 ? "below" : "above"}` : "level with";
  const where = baseline.test.n < test.n ? `on the ${formatCount(baseline.test.n)} rows that both answered, ` : "";
  const difference = `${where}that is ${gap} ${rival}${evidence}`;
  if (conclusionOf(baseline) === "better") return `Training helped: ${difference}.`;
  if (conclusionOf(baseline) === "worse") return `Training did not help: ${difference}. Use ${baseline.model}.`;
  return `Training did not clearly help: ${difference}.`;
}

function aboutMoreRows({ learning_curve: curve, rows, winner, candidates }: Findings): string[] {
  const [before, last] = curve?.points.slice(-2) ?? [];
  if (!curve || !before || !last) {
    return candidates.some(({ name, trained }) => name === winner && trained)
      ? ["There was no time for a learning curve."]
      : [];
  }
  const change =
    `from ${formatCount(before.rows)} to ${formatCount(last.rows)} training rows, ${curve.candidate} went from ` +
    `${percent(before.validation.mean)} to ${percent(last.validation.mean)} on the validation rows`;
  const isFlat = (last.validation.mean ?? 0) - (before.validation.mean ?? 0) < 0.01;
  if (isFlat && !curve.still_rising && last.validation.n >= FEW_TEST_ROWS)
    return [`More rows may not help: ${change}.`];
  if (!curve.still_rising)
    return [`There are too few validation rows to tell whether more rows would help: ${change}.`];
  return [
    last.rows < rows.train
      ? `More minutes should help, as there was no time for all the rows: ${change}.`
      : `More rows${curve.trained_longer ? " or more training" : ""} should help: ${change}.`,
  ];
}

function percent(mean: number | null): string {
  return mean === null ? "no score" : formatPercent(mean);
}
