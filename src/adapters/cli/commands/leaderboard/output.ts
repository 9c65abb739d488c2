import { access, constants } from "node:fs/promises";
import { dirname, extname } from "node:path";
import { messageOf, TunesmithError } from "../../../../domain/errors.ts";
import type { Leaderboard, LeaderboardFormat } from "../../../../domain/leaderboards/leaderboard.ts";
import { standingsTable, stoppedCells } from "../../../../domain/leaderboards/standings.ts";
import type { Connection } from "../../context.ts";
import { saveWhole } from "../../local-files.ts";
import { table } from "../../text.ts";

const FORMAT_BY_EXTENSION: Readonly<Record<string, LeaderboardFormat>> = {
  ".html": "html",
  ".md": "markdown",
  ".csv": "csv",
};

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

function formatOf(path: string): LeaderboardFormat {
  const format = FORMAT_BY_EXTENSION[extname(path).toLowerCase()];
  if (format) return format;
  const extensions = Object.keys(FORMAT_BY_EXTENSION).join(", ");
  throw new TunesmithError("invalid_request", `Cannot tell the format of ${path}. End it in one of: ${extensions}.`);
}
