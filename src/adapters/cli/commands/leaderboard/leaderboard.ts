import type { Command } from "commander";
import { TunesmithError } from "../../../../domain/errors.ts";
import type { Leaderboard, LeaderboardSummary } from "../../../../domain/evaluation/leaderboards/leaderboard.ts";
import { collect } from "../../../../domain/page.ts";
import { repeated, wholeNumber } from "../../arguments.ts";
import type { Connection, Context } from "../../context.ts";
import { CheckFailed, cancelledNote } from "../../exit.ts";
import { cancelling, watchEach } from "../../runs/follow.ts";
import { uploadDataset } from "../../spec-file.ts";
import { table } from "../../table.ts";
import { withUploadOptions } from "../../upload-options.ts";
import { type LeaderboardFlags, readLeaderboard } from "./file.ts";
import { checkReports, formatLeaderboard, writeReports } from "./output.ts";

interface Reporting {
  readonly report?: readonly string[];
}

const REPORT = ["--report <file>", "write a report: .html, .md or .csv; may be repeated", repeated] as const;

export function addLeaderboardCommands(program: Command, context: Context): void {
  const group = program.command("leaderboard").description("score several models on several evals, and compare them");

  const present = async (
    { report = [] }: Reporting,
    find: (connection: Connection) => Promise<Leaderboard>,
  ): Promise<void> => {
    await checkReports(report);
    await context.connect(async (connection) => {
      const board = await find(connection);
      connection.output.result(board, formatLeaderboard(board));
      await writeReports(connection, board.id, report);
      if (board.status === "failed") throw new CheckFailed();
    });
  };

  withUploadOptions(group.command("run"))
    .description("run every model on every eval and print the table; Ctrl-C cancels it")
    .argument("[file]", "a leaderboard in YAML or JSON, whose datasets may be local files")
    .option("-m, --model <model>", "a model, in place of the file's; repeat it, the baseline first", repeated)
    .option("-e, --eval <eval>", "an eval's name or file, in place of the file's; may be repeated", repeated)
    .option("--limit <rows>", "use a seeded sample of each eval that sets no limit", wholeNumber)
    .option(...REPORT)
    .action(async (path: string | undefined, flags: LeaderboardFlags & Reporting) => {
      const file = await readLeaderboard(path, flags);
      await present(flags, async (connection) => {
        const spec = await uploadDataset(connection, file);
        connection.terminal.interrupted.throwIfAborted();
        const board = await connection.client.startLeaderboard(spec);
        connection.output.note(`Started ${board.id}`);
        return follow(connection, board);
      });
    });

  group
    .command("list")
    .description("list the leaderboards")
    .action(() =>
      context.connect(async ({ client, output }) => {
        const boards = await collect(client.leaderboards());
        output.result(boards, boards.length === 0 ? "None yet. See: tunesmith leaderboard run --help" : listed(boards));
      }),
    );

  group
    .command("show <id>")
    .description("print a leaderboard's table")
    .option(...REPORT)
    .action((id: string, flags: Reporting) => present(flags, ({ client }) => client.leaderboard(id)));

  group
    .command("cancel <id>")
    .description("stop a leaderboard's unfinished runs")
    .action((id: string) =>
      context.connect(async ({ client, output }) =>
        output.result(await client.cancelLeaderboard(id), `Cancelled ${id}`),
      ),
    );

  group
    .command("delete <id>")
    .description("delete a leaderboard; its runs stay, and can then be deleted too")
    .action((id: string) =>
      context.connect(async ({ client, output }) => {
        await client.deleteLeaderboard(id);
        output.result({ id, deleted: true }, `Deleted ${id}. Its runs are still in: tunesmith eval list`);
      }),
    );

  group
    .command("resume <id>")
    .description("carry on with the runs that have not succeeded, and wait for them")
    .option(...REPORT)
    .action((id: string, flags: Reporting) =>
      present(flags, async (connection) => follow(connection, await connection.client.resumeLeaderboard(id))),
    );
}

async function follow(connection: Connection, { id, cells }: Leaderboard): Promise<Leaderboard> {
  const { client, output, terminal } = connection;
  const cancelled = cancelledNote(terminal, "leaderboard", id);
  try {
    await watchEach(connection, cells);
  } catch (error) {
    if (!terminal.interrupted.aborted) throw error;
    await cancelling(connection, id, client.cancelLeaderboard(id));
    output.note(cancelled);
    throw error;
  }
  const board = await client.leaderboard(id);
  if (board.status !== "cancelled") return board;
  throw new TunesmithError("conflict", cancelled);
}

function listed(boards: readonly LeaderboardSummary[]): string {
  const rows = boards.map(({ id, status, name, models, evals, created_at }) => [
    id,
    status,
    name,
    models.join(", "),
    evals.join(", "),
    `${created_at.slice(0, 16)}Z`,
  ]);
  return table([["ID", "STATUS", "NAME", "MODELS", "EVALS", "CREATED"], ...rows]);
}
