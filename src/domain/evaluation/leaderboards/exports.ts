import type { RowValues } from "../../data/datasets/row.ts";
import { markdownTable, markdownText } from "../../text/markdown.ts";
import type { Leaderboard, LeaderboardCell } from "./leaderboard.ts";
import { describeUnsuccessfulRuns, standingsTable } from "./standings.ts";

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
