import type { Leaderboard } from "../../domain/evaluation/leaderboards/leaderboard.ts";
import { cellsOf, type ScorerStandings, standingsOf } from "../../domain/evaluation/leaderboards/standings.ts";
import { table } from "../drawing/blocks.ts";
import { intervalChart } from "../drawing/charts.ts";
import { type HtmlContent, html } from "../drawing/markup.ts";
import { conclusionText, differenceChart } from "./differences.ts";
import { scoreEstimate } from "./scores.ts";

/**
 * Draws each model's mean on each eval.
 * There is no overall rank, because a mean over different evals is meaningless.
 */
export function overviewTable(board: Leaderboard): HtmlContent {
  const rows = board.evals.flatMap((name) =>
    standingsOf(cellsOf(board, name)).map(({ scorer, unit, rows }) => {
      const best = Math.max(...rows.flatMap(({ score }) => score?.mean ?? []));
      const means = rows.map(({ score }) => {
        const mean = score?.mean ?? null;
        return mean === null ? "-" : mean === best ? html`<b class="accent">${unit.value(mean)}</b>` : unit.value(mean);
      });
      return [html`${name} <small>${scorer}</small>`, ...means];
    }),
  );
  return table(["Eval", ...board.models], rows);
}

export function scorerSection({ scorer, unit, rows }: ScorerStandings, baseline: string): HtmlContent {
  const tests = rows.flatMap(({ cell, test }) => (test ? [[cell.model, test] as const] : []));
  return [
    html`<h3>Score: ${scorer}</h3>`,
    intervalChart(
      rows.map(({ cell, score }) => scoreEstimate(cell.model, score, unit)),
      unit,
    ),
    tests.length > 0 && [
      html`<h3>Difference from ${baseline}${unit.suffix && `, in${unit.suffix}`}</h3>`,
      differenceChart(tests, unit),
      tests.map(([model, test]) => conclusionText(test, [baseline, model], unit)),
    ],
  ];
}
