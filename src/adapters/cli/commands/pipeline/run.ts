import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { applyOverrides } from "../../../../app/config/overrides.ts";
import { isRecord } from "../../../../domain/collections.ts";
import type { ExportFormat } from "../../../../domain/data/datasets/import-export.ts";
import type { PipelineResult } from "../../../../domain/data/pipelines/result.ts";
import { TunesmithError } from "../../../../domain/errors.ts";
import { collect } from "../../../../domain/page.ts";
import { wholeNumber } from "../../arguments.ts";
import type { Connection, Context } from "../../context.ts";
import { saveWithFolder } from "../../local-files.ts";
import { runSpec } from "../../runs/follow.ts";
import { withKind } from "../../runs/life-cycle.ts";
import { formatResult } from "../../runs/results.ts";
import { localFile, readSpec, type Spec, uploadDataset } from "../../spec-file.ts";
import { withUploadOptions } from "../../upload-options.ts";
import { DATASET_FORMATS, FORMAT_OPTION } from "../data/export.ts";

interface Options {
  readonly limit?: number;
  readonly export?: string;
  readonly format?: ExportFormat;
}

export function addPipelineRunCommand(pipeline: Command, context: Context): void {
  withUploadOptions(pipeline.command("run"))
    .description("run a pipeline and wait for its dataset, redoing only what changed; Ctrl-C cancels it")
    .argument("<pipeline>", "a name from `pipeline list`, or a spec in YAML or JSON")
    .argument("[overrides...]", "changes to the spec, such as concurrency=8 source.dataset=./topics.csv")
    .option("--limit <rows>", "a trial on this many source rows, which estimates the full cost", wholeNumber)
    .option("--export <file>", "also write the dataset to a file")
    .addOption(FORMAT_OPTION)
    .action((target: string, words: string[], { limit, export: file, format }: Options) => {
      const overrides = limit === undefined ? words : [...words, `limit=${limit}`];
      const copy = file === undefined ? undefined : { file, format: format ?? DATASET_FORMATS.of(file) };
      return context.connect(async (connection) => {
        const { client, output, terminal } = connection;
        const spec = await specOf(connection, context.projectDir, target, overrides);
        const run = await runSpec(connection, withKind({ spec }, ["pipeline"]));
        if (copy) {
          const { dataset } = run.result as PipelineResult;
          await saveWithFolder(copy.file, client.exportDataset(dataset, copy.format, terminal.interrupted));
          output.note(`Wrote ${copy.file}`);
        }
        output.result(run, formatResult(run));
      });
    });
}

/** A file in the project's `pipelines/` goes by its name, so that later edits to it show in `pipeline status`. */
async function specOf(connection: Connection, project: string, target: string, overrides: string[]): Promise<Spec> {
  const listings = await collect(connection.client.pipelines());
  const listed = listings.find(({ name, file }) => name === target || resolve(project, file) === resolve(target));
  if (!listed && /\.[mc]?[tj]s$/i.test(target)) {
    throw new TunesmithError("invalid_request", `${target} is not a module in the project's pipelines/ folder.`);
  }
  const isSpecFile = !listed && (/\.(ya?ml|json)$/i.test(target) || localFile(target, "."));
  const spec = isSpecFile
    ? (await readSpec(target, overrides)).spec
    : applyOverrides({ name: listed?.name ?? target }, overrides);
  if (!isRecord(spec.source)) return spec;
  const overridden = overrides.some((override) => /^source[.=]/.test(override));
  const datasetFile = localFile(spec.source.dataset, overridden ? "." : dirname(target));
  return { ...spec, source: await uploadDataset(connection, { spec: spec.source, datasetFile }) };
}
