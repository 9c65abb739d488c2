import type { RowValues } from "../../data/datasets/row.ts";
import type { ScoreSummary } from "../../runs/results.ts";
import { conclusionOf } from "../../statistics/conclusion.ts";
import type { PairedTestResult } from "../../statistics/paired.ts";
import { markdownTable, markdownText } from "../../text/markdown.ts";
import {
  formatCost,
  formatCount,
  formatInterval,
  formatLatency,
  formatPValue,
  type ScoreFormat,
  scoreFormatFor,
} from "../../text/quantities.ts";
import type { Leaderboard, LeaderboardCell } from "./leaderboard.ts";

interface ModelScore {
  readonly cell: LeaderboardCell;
  readonly score: ScoreSummary | undefined;
  readonly test: PairedTestResult | undefined;
}

/** Every model's score under one scorer, in the leaderboard's order. */
export interface ScorerStandings {
  readonly scorer: string;
  readonly unit: ScoreFormat;
  readonly rows: readonly ModelScore[];
}

export function cellsOf(board: Leaderboard, evalName: string): LeaderboardCell[] {
  return board.cells.filter((cell) => cell.eval === evalName);
}

export function standingsOf(cells: readonly LeaderboardCell[]): ScorerStandings[] {
  const scorers = new Set(cells.flatMap(({ result }) => Object.keys(result?.scores ?? {})));
  return Array.from(scorers, (scorer) => {
    const rows = cells.map((cell) => ({
      cell,
      score: cell.result?.scores[scorer],
      test: cell.against_baseline?.[scorer],
    }));
    return { scorer, unit: scoreFormatFor(rows.map(({ score }) => score?.mean)), rows };
  });
}

/** One eval's leaderboard as a table of strings, with a header row. */
export function standingsTable(board: Leaderboard, evalName: string): string[][] {
  const rows = standingsOf(cellsOf(board, evalName)).flatMap(({ scorer, unit, rows }) =>
    rows.map(({ cell, score, test }) => {
      const { model, run, result } = cell;
      if (!result || !score) return [model, run, scorer, cell.status, "", "", "", "", "", ""];
      const lost = Object.entries(result.counts).filter(([name, n]) => name !== "scored" && n > 0);
      return [
        ...[model, run, scorer],
        score.mean === null ? "none" : unit.value(score.mean),
        formatInterval(score.ci95, unit.value),
        formatCount(score.n),
        model === board.models[0] ? "baseline" : change(test, unit),
        formatCost(result.usage.cost),
        formatLatency(result.usage.mean_latency_ms),
        lost.map(([name, n]) => `${formatCount(n)} ${name}`).join(", "),
      ];
    }),
  );
  return [["Model", "Run", "Scorer", "Score", "95% CI", "n", "Change", "Cost", "Latency", "Notes"], ...rows];
}

function change(test: PairedTestResult | undefined, unit: ScoreFormat): string {
  if (!test || test.delta === null || test.p_value === null) return "";
  return `${unit.change(test.delta)} ${conclusionOf(test)} (${formatPValue(test.p_value)})`;
}

/** Describes each of a leaderboard's runs that has not succeeded, in one sentence each. */
export function describeUnsuccessfulRuns({ cells }: Leaderboard): string[] {
  return cells
    .filter(({ status }) => status !== "succeeded")
    .map(({ model, eval: name, run, status, error }) => {
      const state = error ? `failed. ${error.message}` : `is ${status}.`;
      return `${model} on ${name} (${run}) ${state}`;
    });
}

export function leaderboardMarkdown(board: Leaderboard): string {
  const warnings = board.cells.flatMap(({ run, warnings }) => warnings.map((warning) => `${run}: ${warning}`));
  return [
    `# ${markdownText(board.name ?? `Leaderboard ${board.id}`)}\n`,
    ...board.evals.map((name) => `## ${markdownText(name)}\n\n${markdownTable(standingsTable(board, name))}`),
    ...[...describeUnsuccessfulRuns(board), ...warnings].map((warning) => `> **Warning:** ${markdownText(warning)}\n`),
  ].join("\n");
}

/** One row of unrounded numbers for each model, eval and scorer. A run without a result also gets a row. */
export function leaderboardRows({ cells }: Leaderboard): RowValues[] {
  return cells.flatMap((cell) =>
    (cell.result ? Object.keys(cell.result.scores) : [""]).map((name) => rowOf(cell, name)),
  );
}

function rowOf(
  { model, eval: name, run, status, result, against_baseline }: LeaderboardCell,
  scorer: string,
): RowValues {
  const score = result?.scores[scorer];
  const test = against_baseline?.[scorer];
  const row = {
    model,
    eval: name,
    run,
    status,
    scorer,
    mean: score?.mean,
    ci95_low: score?.ci95?.[0],
    ci95_high: score?.ci95?.[1],
    n: score?.n,
    delta: test?.delta,
    delta_ci95_low: test?.ci95?.[0],
    delta_ci95_high: test?.ci95?.[1],
    p_value: test?.p_value,
    improved: test?.improved,
    regressed: test?.regressed,
    unscored: result?.counts.unscored,
    failed: result?.counts.failed,
    truncated: result?.counts.truncated,
    cost: result?.usage.cost,
    mean_latency_ms: result?.usage.mean_latency_ms,
  };
  return Object.fromEntries(Object.entries(row).map(([column, value]) => [column, value ?? null]));
}
