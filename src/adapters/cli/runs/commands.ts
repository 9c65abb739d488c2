import type { Command } from "commander";
import { stringify } from "yaml";
import { TunesmithError } from "../../../domain/errors.ts";
import { collect } from "../../../domain/page.ts";
import type { Checkpoint } from "../../../domain/runs/checkpoint.ts";
import type { RunKindName } from "../../../domain/runs/kind-names.ts";
import type { Run } from "../../../domain/runs/run.ts";
import type { CheckpointEval } from "../../../domain/training/checkpoint-evals.ts";
import type { TunesmithClient } from "../../client/client.ts";
import type { CliContext } from "../context.ts";
import type { SpecFile } from "../spec-file.ts";
import { table } from "../table.ts";
import { followRun, printWithScores, runSpec } from "./follow.ts";
import { formatCheckpointScores, formatResult } from "./results.ts";

/** The kinds of run that a command group handles. The first is assumed when a spec names none. */
export type RunKindNames = readonly [RunKindName, ...RunKindName[]];

export function withKind(file: SpecFile, kinds: RunKindNames): SpecFile {
  const kind = file.spec.kind ?? kinds[0];
  if (!kinds.some((each) => each === kind)) {
    const message = `The spec has \`kind: ${kind}\`, but this command runs ${kinds.join(" or ")}. See tunesmith --help.`;
    throw new TunesmithError("invalid_spec", message);
  }
  return { ...file, spec: { ...file.spec, kind } };
}

export async function runToResult(context: CliContext, kinds: RunKindNames, file: SpecFile): Promise<void> {
  const checked = withKind(file, kinds);
  await context.connect(async (connection) => printWithScores(connection, await runSpec(connection, checked)));
}

const ALL_OPTION = ["--all", "also the archived runs"] as const;

export function addListCommand(group: Command, context: CliContext, kinds: RunKindNames, description: string): void {
  group
    .command("list")
    .description(description)
    .option(...ALL_OPTION)
    .action(({ all }: { all?: true }) =>
      context.connect(async ({ client, output }) => {
        const { runs, text } = await listRuns(client, group, kinds, all);
        output.result(runs, text);
      }),
    );
}

/** How a `list` command fetches and formats the evals or pipelines that can be run by name. */
interface ListCommandOptions<Listing> {
  readonly kind: RunKindName;
  readonly description: string;
  readonly list: (client: TunesmithClient) => AsyncIterable<Listing>;
  readonly format: (listings: readonly Listing[]) => string;
}

/** Adds a `list` command that shows the evals or pipelines that can be run by name, followed by the runs. */
export function addNamedListCommand<Listing extends { readonly error: string | null }>(
  group: Command,
  context: CliContext,
  { kind, description, list, format }: ListCommandOptions<Listing>,
): void {
  group
    .command("list")
    .description(`${description}, and the runs; with --json, the runs`)
    .option("--named", `only the ${kind}s, also with --json`)
    .option(...ALL_OPTION)
    .action(({ named, all }: { named?: true; all?: true }) =>
      context.connect(async ({ client, output }) => {
        const listings = await collect(list(client));
        if (named) output.result(listings, format(listings));
        else {
          const { runs, text } = await listRuns(client, group, [kind], all);
          output.result(runs, `${format(listings)}\n\n${text}`);
        }
        for (const { error } of listings) if (error !== null) output.warn(error);
      }),
    );
}

async function listRuns(
  client: TunesmithClient,
  group: Command,
  kinds: RunKindNames,
  all = false,
): Promise<{ runs: Run[]; text: string }> {
  const stored = (await collect(client.runs({ archived: "all" }))).filter(({ kind }) =>
    kinds.some((each) => each === kind),
  );
  if (stored.length === 0) return { runs: [], text: `No runs yet. See: tunesmith ${group.name()} run --help` };
  const runs = stored.filter(({ archived }) => all || !archived);
  const hidden = stored.length - runs.length;
  return { runs, text: runTable(runs) + (hidden > 0 ? `\n${hidden} archived, which --all shows.` : "") };
}

/** Adds the commands that work on every kind of run: show, cancel, archive, delete and resume. */
export function addRunCommands(group: Command, context: CliContext): void {
  group
    .command("show <id>")
    .description("show a run's status, result, checkpoints and resolved spec")
    .action((id: string) =>
      context.connect(async ({ client, output }) => {
        const run = await client.run(id);
        const checkpoints = await collect(client.checkpoints(id));
        const evals = await collect(client.checkpointEvals(id));
        output.result({ ...run, checkpoints, evals }, describeRun(run, checkpoints, evals));
      }),
    );

  group
    .command("cancel <id>")
    .description("stop a run, which can be resumed later")
    .action((id: string) =>
      context.connect(async ({ client, output }) => {
        const run = await client.cancelRun(id);
        output.result(run, `Cancelled ${run.id}`);
      }),
    );

  group
    .command("archive <id>")
    .description("hide a run from lists; its results and checkpoints stay in use")
    .option("--note <text>", "why the run is archived")
    .option("--undo", "show the run in lists again")
    .action((id: string, { note, undo }: { note?: string; undo?: true }) =>
      context.connect(async ({ client, output }) => {
        const run = await client.annotateRun(id, { archived: !undo, note });
        output.result(run, `${undo ? "Restored" : "Archived"} ${run.id}`);
      }),
    );

  group
    .command("delete <id>")
    .description("delete a finished run that nothing uses, with its checkpoints, for good")
    .action((id: string) =>
      context.connect(async ({ client, output }) => {
        await client.deleteRun(id);
        output.result({ id, deleted: true }, `Deleted ${id}`);
      }),
    );

  group
    .command("resume <id>")
    .description("carry on with a cancelled, failed or interrupted run, and wait for it")
    .action((id: string) =>
      context.connect(async (connection) => {
        const run = await followRun(connection, await connection.client.resumeRun(id));
        await printWithScores(connection, run);
      }),
    );
}

function runTable(runs: readonly Run[]): string {
  const rows = runs.map(({ id, status, progress, spec, created_at, archived }) => [
    id,
    archived ? `${status}, archived` : status,
    progress.total > 0 ? `${Math.floor((100 * progress.done) / progress.total)}%` : null,
    spec.base_model ?? spec.model ?? spec.name,
    spec.dataset ?? spec.output,
    `${created_at.slice(0, 16)}Z`,
  ]);
  const subject = runs[0]?.kind === "pipeline" ? "PIPELINE" : "MODEL";
  return table([["ID", "STATUS", "DONE", subject, "DATASET", "CREATED"], ...rows]);
}

function describeRun(run: Run, checkpoints: readonly Checkpoint[], evals: readonly CheckpointEval[]): string {
  const sections = [
    runTable([run]),
    run.note && `Note: ${run.note}`,
    run.error && `Error: ${run.error.message}`,
    run.warnings.map((warning) => `Warning: ${warning}`).join("\n"),
    formatResult(run),
    checkpoints.length > 0 && table([["CHECKPOINT", "STEP"], ...checkpoints.map(({ model, step }) => [model, step])]),
    formatCheckpointScores(evals),
    stringify({ spec: run.spec }).trimEnd(),
  ];
  return sections.filter(Boolean).join("\n\n");
}
