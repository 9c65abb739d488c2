import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { applyOverrides } from "../../../app/config/overrides.ts";
import { isRecord } from "../../../domain/collections.ts";
import type { DatasetExportFormat } from "../../../domain/data/datasets/import-export.ts";
import type { PipelineListing } from "../../../domain/data/pipelines/project-pipeline.ts";
import type { PipelineStatus } from "../../../domain/data/pipelines/staleness.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { collect } from "../../../domain/page.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import { wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { ExitCodeError } from "../exit.ts";
import { localFilePath, saveCreatingFolder } from "../local-files.ts";
import { addNamedListCommand, addRunCommands, withKind } from "../runs/commands.ts";
import { followRun, runSpec } from "../runs/follow.ts";
import { formatResult, resultOf } from "../runs/results.ts";
import { type RawSpec, readSpec, uploadSpecFiles } from "../spec-file.ts";
import { describedTable, table } from "../table.ts";
import { DATASET_FORMATS } from "./data.ts";
import { addPipelineDvcCommand } from "./pipeline-dvc.ts";
import { addPipelineRowsCommand } from "./pipeline-rows.ts";

interface PipelineRunOptions {
  readonly limit?: number;
  readonly export?: string;
  readonly format?: DatasetExportFormat;
}

const REASONS_SHOWN = 10;

export function addPipelineCommands(program: Command, context: CliContext): void {
  const pipeline = program.command("pipeline").description("make datasets with models, and keep them up to date");

  withUploadOptions(pipeline.command("run"))
    .description("run a pipeline and wait for its dataset, redoing only what changed; Ctrl-C cancels it")
    .argument("<pipeline>", "a name from `pipeline list`, or a spec in YAML or JSON")
    .argument("[overrides...]", "changes to the spec, such as concurrency=8 source.dataset=./topics.csv")
    .option("--limit <rows>", "a trial on this many source rows, which estimates the full cost", wholeNumber)
    .option("--export <file>", "also write the dataset to a file")
    .addOption(DATASET_FORMATS.formatOption())
    .action((target: string, words: string[], { limit, export: file, format }: PipelineRunOptions) => {
      const overrides = limit === undefined ? words : [...words, `limit=${limit}`];
      const copy = file === undefined ? undefined : { file, format: format ?? DATASET_FORMATS.of(file) };
      return context.connect(async (connection) => {
        const { client, output, terminal } = connection;
        const spec = await readPipelineSpec(connection, context.projectDir, target, overrides);
        const run = await runSpec(connection, withKind({ spec }, ["pipeline"]));
        if (copy) {
          const { dataset } = resultOf(run, "pipeline");
          await saveCreatingFolder(copy.file, client.exportDataset(dataset, copy.format, terminal.interrupted));
          output.note(`Wrote ${copy.file}`);
        }
        output.result(run, formatResult(run));
      });
    });

  addNamedListCommand(pipeline, context, {
    kind: "pipeline",
    description: "list the project's pipelines",
    list: (client) => client.pipelines(),
    format: pipelineTable,
  });

  addPipelineRowsCommand(pipeline, context);

  pipeline
    .command("retry <id>")
    .description("try a run's failed rows again, and keep the others")
    .action((id: string) =>
      context.connect(async (connection) => {
        const { client, output } = connection;
        const { kind, result } = await client.run(id);
        if (kind !== "pipeline" || result?.counts.failed === 0) {
          throw new TunesmithError("conflict", `${id} has no failed pipeline rows, so there is nothing to retry.`);
        }
        const run = await followRun(connection, await client.resumeRun(id));
        output.result(run, formatResult(run));
      }),
    );

  pipeline
    .command("status")
    .description("say which pipelines' outputs are out of date, and why")
    .argument("[name]", "only this pipeline or output")
    .option("--check", "exit with 1 unless all are up to date")
    .action((name: string | undefined, { check }: { check?: true }) =>
      context.connect(async ({ client, output }) => {
        const all = await client.pipelineStatus();
        const statuses = name === undefined ? all : statusesNamed(all, name);
        output.result(statuses, formatStatuses(statuses));
        if (check && statuses.some(({ state }) => state !== "fresh")) throw new ExitCodeError();
      }),
    );

  addPipelineDvcCommand(pipeline, context);
  addRunCommands(pipeline, context);
}

function pipelineTable(listings: readonly PipelineListing[]): string {
  if (listings.length === 0) return "The project has no files in pipelines/.";
  return describedTable(
    [["PIPELINE", "FROM", "OUTPUT"], ...listings.map(({ name, file, output }) => [name, file, output])],
    listings.map(({ description, error }) => (error ? "(cannot be used)" : description)),
  );
}

/** A file in the project's `pipelines/` is submitted by name, so that `pipeline status` notices later edits to it. */
async function readPipelineSpec(
  connection: ServerConnection,
  project: string,
  target: string,
  overrides: string[],
): Promise<RawSpec> {
  const listings = await collect(connection.client.pipelines());
  const listed = listings.find(({ name, file }) => name === target || resolve(project, file) === resolve(target));
  if (!listed && /\.[mc]?[tj]s$/i.test(target)) {
    throw new TunesmithError("invalid_request", `${target} is not a module in the project's pipelines/ folder.`);
  }
  const isSpecFile = !listed && (/\.(ya?ml|json)$/i.test(target) || localFilePath(target, "."));
  const spec = isSpecFile
    ? (await readSpec(target, overrides)).spec
    : applyOverrides({ name: listed?.name ?? target }, overrides);
  if (!isRecord(spec.source)) return spec;
  const overridden = overrides.some((override) => /^source[.=]/.test(override));
  const datasetFile = localFilePath(spec.source.dataset, overridden ? "." : dirname(target));
  return { ...spec, source: await uploadSpecFiles(connection, { spec: spec.source, datasetFile }) };
}

function statusesNamed(all: readonly PipelineStatus[], wanted: string): PipelineStatus[] {
  const found = all.filter(({ name, output }) => name === wanted || output === wanted);
  if (found.length > 0) return found;
  const names = all.flatMap(({ name, output }) => name ?? output ?? []);
  throw new TunesmithError("not_found", `There is no pipeline or output "${wanted}".${didYouMean(wanted, names)}`);
}

function formatStatuses(statuses: readonly PipelineStatus[]): string {
  if (statuses.length === 0) return "No pipelines yet. See: tunesmith pipeline run --help";
  const [heading, ...lines] = table([
    ["PIPELINE", "OUTPUT", "RUN", "STATE"],
    ...statuses.map(({ name, output, dataset, run, state }) => [name, dataset ?? output, run, state.replace("_", " ")]),
  ]).split("\n");
  const entries = statuses.flatMap(({ reasons }, i) => {
    const why = reasons.flatMap(({ kind, message }) => (kind === "never_run" ? [] : `  ${kind}: ${message}`));
    const rest = why.length - REASONS_SHOWN;
    return [lines[i], ...why.slice(0, REASONS_SHOWN), ...(rest > 0 ? [`  and ${rest} more, which --json lists`] : [])];
  });
  const remedies = [...new Set(statuses.flatMap((status) => status.remedies))].map((remedy) => `  ${remedy}`);
  return [heading, ...entries, ...(remedies.length > 0 ? ["", "To bring them up to date:", ...remedies] : [])].join(
    "\n",
  );
}
