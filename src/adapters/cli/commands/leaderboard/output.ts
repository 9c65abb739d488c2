import { access, constants } from "node:fs/promises";
import { dirname } from "node:path";
import { EVAL_FORMATS } from "../../../../app/evaluation/results/export-formats.ts";
import { messageOf, TunesmithError } from "../../../../domain/errors.ts";
import {
  type Leaderboard,
  type LeaderboardFormat,
  leaderboardFormatSchema,
} from "../../../../domain/evaluation/leaderboards/leaderboard.ts";
import { standingsTable, stoppedCells } from "../../../../domain/evaluation/leaderboards/standings.ts";
import type { Connection } from "../../context.ts";
import { FileFormats } from "../../file-formats.ts";
import { saveWhole } from "../../local-files.ts";
import { table } from "../../table.ts";

const FORMATS = new FileFormats(leaderboardFormatSchema.options, (format) => EVAL_FORMATS[format].extension);
const formatOf = (path: string): LeaderboardFormat => FORMATS.of(path, "Rename it.");

export function formatLeaderboard(board: Leaderboard): string {
  const tables = board.evals.map((name) => `${name}\n${table(standingsTable(board, name))}`);
  return [...tables, ...stoppedCells(board)].join("\n\n");
}

/** Before the work, so that hours of it do not end in a mistyped path. */
export async function checkReports(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    formatOf(path);
    await access(dirname(path), constants.W_OK).catch((cause: unknown) => {
      throw new TunesmithError("invalid_request", `Cannot write ${path} (${messageOf(cause)}).`, { cause });
    });
  }
}

export async function writeReports(
  { client, output }: Connection,
  id: string,
  paths: readonly string[],
): Promise<void> {
  for (const path of paths) {
    await saveWhole(path, client.exportLeaderboard(id, formatOf(path)));
    output.note(`Wrote ${path}`);
  }
}
