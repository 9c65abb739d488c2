import type { Leaderboard } from "../../domain/evaluation/leaderboards/leaderboard.ts";
import { cellsOf, type Standings, standingsOf } from "../../domain/evaluation/leaderboards/standings.ts";
import { table } from "../drawing/blocks.ts";
import { intervalChart } from "../drawing/charts.ts";
import { type Content, html } from "../drawing/markup.ts";
import { differenceChart, finding } from "./differences.ts";
import { estimate } from "./scores.ts";

/** No overall rank: a mean over unlike evals would say nothing. */
export function overview(board: Leaderboard): Content {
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

export function scorerSection({ scorer, unit, rows }: Standings, baseline: string): Content {
  const tests = rows.flatMap(({ cell, test }) => (test ? [[cell.model, test] as const] : []));
  return [
    html`<h3>Score: ${scorer}</h3>`,
    intervalChart(
      rows.map(({ cell, score }) => estimate(cell.model, score, unit)),
      unit,
    ),
    tests.length > 0 && [
      html`<h3>Difference from ${baseline}${unit.suffix && `, in${unit.suffix}`}</h3>`,
      differenceChart(tests, unit),
      tests.map(([model, test]) => finding(test, [baseline, model], unit)),
    ],
  ];
}
