import type { ScoreSummary } from "../../runs/results.ts";
import { conclusionOf } from "../../statistics/conclusion.ts";
import type { PairedTestResult } from "../../statistics/paired.ts";
import {
  formatCost,
  formatCount,
  formatInterval,
  formatLatency,
  formatPValue,
  type ScoreFormat,
  scoreFormatFor,
} from "../../text/quantities.ts";
import type { Cell, Leaderboard } from "./leaderboard.ts";

export interface Standing {
  readonly cell: Cell;
  readonly score: ScoreSummary | undefined;
  readonly test: PairedTestResult | undefined;
}

/** Every model's score by one scorer, in the board's order. */
export interface Standings {
  readonly scorer: string;
  readonly unit: ScoreFormat;
  readonly rows: readonly Standing[];
}

export function cellsOf(board: Leaderboard, evalName: string): Cell[] {
  return board.cells.filter((cell) => cell.eval === evalName);
}

export function standingsOf(cells: readonly Cell[]): Standings[] {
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

/** One eval as text, with the heading first. */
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

/** A sentence for each run that has no result. */
export function stoppedCells({ cells }: Leaderboard): string[] {
  return cells
    .filter(({ status }) => status !== "succeeded")
    .map(({ model, eval: name, run, status, error }) => {
      const state = error ? `failed. ${error.message}` : `is ${status}.`;
      return `${model} on ${name} (${run}) ${state}`;
    });
}
