import type { AnalysisReport } from "../../domain/analysis/report.ts";
import type { Comparison } from "../../domain/evaluation/comparison/comparison.ts";
import { differenceTables } from "../../domain/evaluation/comparison/tables.ts";
import { type EvalReport, titleOf } from "../../domain/evaluation/exports/eval-report.ts";
import type { Leaderboard, LeaderboardCell } from "../../domain/evaluation/leaderboards/leaderboard.ts";
import { cellsOf, describeUnsuccessfulRuns, standingsOf } from "../../domain/evaluation/leaderboards/standings.ts";
import type { EvalSample } from "../../domain/evaluation/sample.ts";
import { Pcg64 } from "../../domain/random.ts";
import { formatCount, scoreFormatFor } from "../../domain/text/quantities.ts";
import type { CandidateReport, HtmlReports } from "../../ports/html-reports.ts";
import { collapsible, table, warnings } from "../drawing/blocks.ts";
import { intervalChart } from "../drawing/charts.ts";
import { drawOperation, operationTitle, TOKEN_SYMBOLS_NOTE } from "../drawing/figures/figure.ts";
import { note } from "../drawing/figures/formatting.ts";
import { FIGURE_STYLES } from "../drawing/figures/styles.ts";
import { type HtmlContent, html, type Markup } from "../drawing/markup.ts";
import { STYLES } from "../drawing/styles.ts";
import {
  type ComparisonLabels,
  conclusionText,
  differenceFigures,
  PAIRED_TEST_NOTE,
} from "../scorecards/differences.ts";
import { excerpt } from "../scorecards/excerpt.ts";
import { breakdowns, INTERVAL_NOTE, scoreCharts, scoreEstimate, usageTable } from "../scorecards/scores.ts";
import { overviewTable, scorerSection } from "../scorecards/standings.ts";
import { runWarnings, specSection, standalonePage } from "./report-page.ts";
import { flipLists, sampleCard } from "./sample-cards.ts";

export const htmlReports: HtmlReports = {
  evalRun: evalPage,
  comparison: comparisonPage,
  leaderboard: leaderboardPage,
  analysis: analysisPage,
};

const SAMPLES_PER_CATEGORY = 25;
const CATEGORIES = ["Failed", "Unscored", "Short of full marks", "Full marks"] as const;

export async function evalPage(report: EvalReport): Promise<string> {
  const { run, spec } = report;
  const result = run.result;
  const entries = [{ model: spec.model, result }];
  return standalonePage(titleOf(report), [
    html`<p class="muted">${spec.dataset} · ${run.created_at.slice(0, 10)}</p>`,
    runWarnings(run),
    result && [html`<h2>Scores</h2>`, scoreCharts(result), INTERVAL_NOTE, breakdowns(entries)],
    result && [html`<h2>Counts and cost</h2>`, usageTable(entries)],
    html`<h2>Samples</h2>`,
    await sampleSections(report.samples()),
    html`<h2>Settings</h2>`,
    specSection("The resolved spec", run),
  ]);
}

/** Draws a seeded random selection from each category of samples, because a sorted file's first rows are all alike. */
async function sampleSections(samples: AsyncIterable<EvalSample>): Promise<HtmlContent> {
  const random = new Pcg64(0);
  const categories = new Map(CATEGORIES.map((name) => [name, { seen: 0, cards: [] as Markup[] }]));
  for await (const sample of samples) {
    const category = categories.get(categoryOf(sample));
    if (!category) continue;
    const slot = ++category.seen <= SAMPLES_PER_CATEGORY ? category.seen - 1 : random.next32() % category.seen;
    if (slot < SAMPLES_PER_CATEGORY) category.cards[slot] = sampleCard(sample);
  }
  return Array.from(categories)
    .filter(([, { seen }]) => seen > 0)
    .map(([name, { seen, cards }], i) => {
      const drawn = seen > cards.length && `${cards.length} drawn at random from `;
      return collapsible(html`${name} <small>${drawn}${formatCount(seen)}</small>`, cards, { open: i === 0 });
    });
}

function categoryOf({ status, scores }: EvalSample): (typeof CATEGORIES)[number] {
  if (status !== "scored") return status === "failed" ? "Failed" : "Unscored";
  return Object.values(scores).every(({ value }) => value === 1) ? "Full marks" : "Short of full marks";
}

function comparisonPage(comparison: Comparison, baseline: EvalReport, candidate: CandidateReport): Promise<string> {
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

function leaderboardPage(board: Leaderboard, runs: ReadonlyMap<string, CandidateReport>): Promise<string> {
  const [baseline = ""] = board.models;
  return standalonePage(board.name ?? `Leaderboard ${board.id}`, [
    html`<p class="muted">${board.id} · ${board.created_at.slice(0, 10)} · each model is tested against ${baseline}</p>`,
    warnings(describeUnsuccessfulRuns(board)),
    board.evals.length > 1 && overviewTable(board),
    board.evals.map((name) => [html`<h2>${name}</h2>`, evalSection(cellsOf(board, name), baseline, runs)]),
    html`<h2>How to read this</h2>`,
    INTERVAL_NOTE,
    PAIRED_TEST_NOTE,
  ]);
}

function evalSection(
  cells: readonly LeaderboardCell[],
  baseline: string,
  runs: ReadonlyMap<string, CandidateReport>,
): HtmlContent {
  const specs = cells.map(({ model, run }) => {
    const found = runs.get(run);
    return found && specSection(model, found.run);
  });
  return [
    warnings(cells.flatMap(({ model, warnings }) => warnings.map((warning) => `${model}: ${warning}`))),
    standingsOf(cells).map((standings) => scorerSection(standings, baseline)),
    html`<h3>Counts and cost</h3>`,
    usageTable(cells),
    html`<h3>In detail</h3>`,
    breakdowns(cells),
    cells.map(({ model, run, against_baseline }) =>
      flipLists(runs.get(run)?.flips ?? [], Object.values(against_baseline ?? {}), [baseline, model]),
    ),
    collapsible("Settings", html`<div class="card">${specs}</div>`),
  ];
}

export function analysisPage({ run, spec, operations }: AnalysisReport): Promise<string> {
  const contents = operations.map(
    ({ name }, i) => html`${i > 0 && " · "}<a class="accent" href="#op-${i}">${operationTitle(name)}</a>`,
  );
  const body = [
    html`<p class="muted">${[run.id, spec.dataset, run.created_at.slice(0, 10)].filter(Boolean).join(" · ")}</p>`,
    runWarnings(run),
    operations.length > 1 && html`<nav><p>${contents}</p></nav>`,
    operations.map(
      (operation, i) => html`<h2 id="op-${i}">${operationTitle(operation.name)}</h2>${drawOperation(operation)}`,
    ),
    html`<h2>Settings</h2>`,
    specSection("The resolved spec", run),
    note(TOKEN_SYMBOLS_NOTE),
  ];
  return standalonePage(`Inside ${spec.model}`, body, html`${STYLES}${FIGURE_STYLES}`);
}
