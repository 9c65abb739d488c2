import { access, constants } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { z } from "zod";
import { EVAL_FORMATS } from "../../../app/evaluation/results/export-formats.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import {
  type Leaderboard,
  type LeaderboardExportFormat,
  type LeaderboardSummary,
  leaderboardFormatSchema,
} from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import type { WrittenLeaderboardSpec } from "../../../domain/evaluation/leaderboards/leaderboard-spec.ts";
import { describeUnsuccessfulRuns, standingsTable } from "../../../domain/evaluation/leaderboards/standings.ts";
import { collect } from "../../../domain/page.ts";
import { decodeText } from "../../../domain/text/decode.ts";
import { repeated, wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { cancelledNote, ExitCodeError } from "../exit.ts";
import { FileFormats } from "../file-formats.ts";
import { readLocalFile, saveAtomically } from "../local-files.ts";
import { awaitCancel, watchEach } from "../runs/follow.ts";
import { readEvals, readSpec, type SpecFile, uploadSpecFiles } from "../spec-file.ts";
import { table } from "../table.ts";

const FORMATS = new FileFormats(leaderboardFormatSchema.options, (format) => EVAL_FORMATS[format].extension);
const formatOf = (path: string): LeaderboardExportFormat => FORMATS.of(path, "Rename it.");

interface LeaderboardOptions {
  readonly model?: readonly string[];
  readonly eval?: readonly string[];
  readonly limit?: number;
}

interface ReportOptions {
  readonly report?: readonly string[];
}

const REPORT_OPTION = ["--report <file>", "write a report: .html, .md or .csv; may be repeated", repeated] as const;

export function addLeaderboardCommands(program: Command, context: CliContext): void {
  const group = program.command("leaderboard").description("score several models on several evals, and compare them");

  const showLeaderboard = async (
    { report = [] }: ReportOptions,
    find: (connection: ServerConnection) => Promise<Leaderboard>,
  ): Promise<void> => {
    await checkReports(report);
    await context.connect(async (connection) => {
      const board = await find(connection);
      connection.output.result(board, formatLeaderboard(board));
      await writeReports(connection, board.id, report);
      if (board.status === "failed") throw new ExitCodeError();
    });
  };

  withUploadOptions(group.command("run"))
    .description("run every model on every eval and print the table; Ctrl-C cancels it")
    .argument("[file]", "a leaderboard in YAML or JSON, whose datasets may be local files")
    .option("-m, --model <model>", "a model, in place of the file's; repeat it, the baseline first", repeated)
    .option("-e, --eval <eval>", "an eval's name or file, in place of the file's; may be repeated", repeated)
    .option("--limit <rows>", "use a seeded sample of each eval that sets no limit", wholeNumber)
    .option(...REPORT_OPTION)
    .action(async (path: string | undefined, flags: LeaderboardOptions & ReportOptions) => {
      const file = await readLeaderboard(path, flags);
      await showLeaderboard(flags, async (connection) => {
        const spec = await uploadSpecFiles(connection, file);
        connection.terminal.interrupted.throwIfAborted();
        const board = await connection.client.startLeaderboard(spec as WrittenLeaderboardSpec);
        connection.output.note(`Started ${board.id}`);
        return followLeaderboard(connection, board);
      });
    });

  group
    .command("list")
    .description("list the leaderboards")
    .action(() =>
      context.connect(async ({ client, output }) => {
        const boards = await collect(client.leaderboards());
        output.list(boards, leaderboardTable, "None yet. See: tunesmith leaderboard run --help");
      }),
    );

  group
    .command("show <id>")
    .description("print a leaderboard's table")
    .option(...REPORT_OPTION)
    .action((id: string, flags: ReportOptions) => showLeaderboard(flags, ({ client }) => client.leaderboard(id)));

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
    .option(...REPORT_OPTION)
    .action((id: string, flags: ReportOptions) =>
      showLeaderboard(flags, async (connection) =>
        followLeaderboard(connection, await connection.client.resumeLeaderboard(id)),
      ),
    );
}

async function followLeaderboard(connection: ServerConnection, { id, cells }: Leaderboard): Promise<Leaderboard> {
  const { client, output, terminal } = connection;
  const cancelled = cancelledNote(terminal, "leaderboard", id);
  try {
    await watchEach(connection, cells);
  } catch (error) {
    if (!terminal.interrupted.aborted) throw error;
    await awaitCancel(connection, id, client.cancelLeaderboard(id));
    output.note(cancelled);
    throw error;
  }
  const board = await client.leaderboard(id);
  if (board.status !== "cancelled") return board;
  throw new TunesmithError("conflict", cancelled);
}

function leaderboardTable(boards: readonly LeaderboardSummary[]): string {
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

const modelWithPromptFileSchema = z.looseObject({
  system_prompt_file: z.string(),
  system_prompt: z.undefined().optional(),
});

/** Builds a leaderboard's spec from its file, if there is one. Command-line flags override the file's keys. */
async function readLeaderboard(path: string | undefined, flags: LeaderboardOptions): Promise<SpecFile> {
  if (path === undefined && !(flags.model && flags.eval)) {
    throw new TunesmithError("invalid_request", "Name a leaderboard file, or pass both --model and --eval.");
  }
  const file: SpecFile = path === undefined ? { spec: {} } : await readSpec(path);
  const { models: written, limit } = file.spec;
  const models =
    flags.model ?? (Array.isArray(written) ? await readPromptFiles(written, dirname(path ?? ".")) : written);
  return {
    spec: { ...file.spec, models, limit: flags.limit ?? limit },
    evals: flags.eval ? await readEvals(flags.eval, ".") : file.evals,
  };
}

/** A server never reads a path, so each `system_prompt_file` is sent as its text. */
function readPromptFiles(models: readonly unknown[], folder: string): Promise<unknown[]> {
  return Promise.all(
    models.map(async (model) => {
      const prompted = modelWithPromptFileSchema.safeParse(model);
      if (!prompted.success) return model;
      const { system_prompt_file: path, ...rest } = prompted.data;
      const bytes = await readLocalFile(resolve(folder, path));
      try {
        return { ...rest, system_prompt: decodeText(bytes).trim() };
      } catch (cause) {
        throw new TunesmithError("invalid_spec", `Cannot read ${path}: ${messageOf(cause)}`, { cause });
      }
    }),
  );
}

function formatLeaderboard(board: Leaderboard): string {
  const tables = board.evals.map((name) => `${name}\n${table(standingsTable(board, name))}`);
  return [...tables, ...describeUnsuccessfulRuns(board)].join("\n\n");
}

/**
 * Checks the report paths before any run starts, so that hours of work do not end in an error about a mistyped path.
 */
async function checkReports(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    formatOf(path);
    await access(dirname(path), constants.W_OK).catch((cause: unknown) => {
      throw new TunesmithError("invalid_request", `Cannot write ${path} (${messageOf(cause)}).`, { cause });
    });
  }
}

async function writeReports({ client, output }: ServerConnection, id: string, paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    await saveAtomically(path, client.exportLeaderboard(id, formatOf(path)));
    output.note(`Wrote ${path}`);
  }
}
