import { inject, injectable } from "inversify";
import { leaderboardMarkdown, leaderboardRows } from "../../../domain/evaluation/leaderboards/exports.ts";
import type { LeaderboardFormat } from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import type { DatasetWriter } from "../../../ports/dataset-writer.ts";
import { TOKENS } from "../../tokens.ts";
import { ComparisonPages } from "./comparison-pages.ts";
import { Leaderboards } from "./leaderboards.ts";

@injectable()
export class ExportLeaderboard {
  constructor(
    @inject(Leaderboards) private readonly boards: Leaderboards,
    @inject(ComparisonPages) private readonly pages: ComparisonPages,
    @inject(TOKENS.datasetWriter) private readonly tables: DatasetWriter,
  ) {}

  /** Exports a leaderboard in its current state. An unfinished leaderboard says which runs are missing. */
  async run(id: string, format: LeaderboardFormat): Promise<string | AsyncIterable<Uint8Array>> {
    const board = await this.boards.get(id);
    if (format === "html") return this.pages.leaderboard(board);
    if (format === "markdown") return leaderboardMarkdown(board);
    const all = leaderboardRows(board);
    async function* rows(): AsyncGenerator<(typeof all)[number]> {
      yield* all;
    }
    return this.tables.write({ columns: Object.keys(all[0] ?? {}), rows }, "csv");
  }
}
