import type { Comparison } from "../../domain/evaluation/comparison/comparison.ts";
import { differenceTables } from "../../domain/evaluation/comparison/tables.ts";
import type { EvalReport } from "../../domain/evaluation/exports/eval-report.ts";
import { scoreFormatFor } from "../../domain/text/quantities.ts";
import type { Candidate } from "../../ports/html-reports.ts";
import { table, warnings } from "../drawing/blocks.ts";
import { intervalChart } from "../drawing/charts.ts";
import { html } from "../drawing/markup.ts";
import {
  type ComparisonLabels,
  conclusionText,
  differenceFigures,
  PAIRED_TEST_NOTE,
} from "../scorecards/differences.ts";
import { excerpt } from "../scorecards/excerpt.ts";
import { breakdowns, INTERVAL_NOTE, scoreEstimate, usageTable } from "../scorecards/scores.ts";
import { specSection, standalonePage } from "./report-page.ts";
import { flipLists } from "./sample-cards.ts";

export function comparisonPage(comparison: Comparison, baseline: EvalReport, candidate: Candidate): Promise<string> {
  const labels: ComparisonLabels = [labelOf(baseline), labelOf(candidate)];
  const entries = [baseline, candidate].map((side) => ({
    model: labelOf(side),
    result: side.run.result,
  }));
  const scores = Object.entries(comparison.scores).map(([scorer, test]) => {
    const unit = scoreFormatFor([test.baseline_mean, test.candidate_mean]);
    const means = entries.map(({ model, result }) => scoreEstimate(model, result?.scores[scorer], unit));
    return [
      html`<h2>${scorer}</h2>`,
      conclusionText(test, labels, unit),
      intervalChart(means, unit),
      differenceFigures(test, unit),
    ];
  });
  const differences = differenceTables(comparison).map(([head = [], ...rows]) =>
    table(
      head,
      rows.map(([key, ...values]) => [key, ...values.map((value) => html`<pre>${excerpt(value)}</pre>`)]),
    ),
  );
  return standalonePage(`${labels[1]} against ${labels[0]}`, [
    html`<p class="muted">${[...new Set([baseline.spec.dataset, candidate.spec.dataset])].join(" and ")}</p>`,
    warnings([
      ...comparison.warnings,
      ...[baseline, candidate].flatMap(({ run }) => run.warnings.map((each) => `${run.id}: ${each}`)),
    ]),
    scores,
    INTERVAL_NOTE,
    PAIRED_TEST_NOTE,
    breakdowns(entries),
    html`<h2>Counts and cost</h2>`,
    usageTable(entries),
    candidate.flips.length > 0 && html`<h2>Changed rows</h2>`,
    flipLists(candidate.flips, Object.values(comparison.scores), labels, true),
    html`<h2>Settings</h2>`,
    differences,
    specSection("The baseline's spec", baseline.run),
    specSection("The candidate's spec", candidate.run),
  ]);
}

function labelOf({ run, spec }: EvalReport): string {
  return `${spec.model} (${run.id})`;
}
