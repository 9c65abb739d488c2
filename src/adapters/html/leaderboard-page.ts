import type { Leaderboard, LeaderboardCell } from "../../domain/evaluation/leaderboards/leaderboard.ts";
import { cellsOf, describeUnsuccessfulRuns, standingsOf } from "../../domain/evaluation/leaderboards/standings.ts";
import type { Candidate } from "../../ports/html-reports.ts";
import { collapsible, warnings } from "../drawing/blocks.ts";
import { type HtmlContent, html } from "../drawing/markup.ts";
import { PAIRED_TEST_NOTE } from "../scorecards/differences.ts";
import { breakdowns, INTERVAL_NOTE, usageTable } from "../scorecards/scores.ts";
import { overviewTable, scorerSection } from "../scorecards/standings.ts";
import { specSection, standalonePage } from "./report-page.ts";
import { flipLists } from "./sample-cards.ts";

export function leaderboardPage(board: Leaderboard, runs: ReadonlyMap<string, Candidate>): Promise<string> {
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
  runs: ReadonlyMap<string, Candidate>,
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
