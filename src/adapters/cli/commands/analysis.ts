import { join } from "node:path";
import type { Command } from "commander";
import { ANALYSIS_FORMATS, analysisFormatSchema } from "../../../app/analysis/export-formats.ts";
import type { AnalysisExportFormat } from "../../../domain/analysis/report.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { FileFormats } from "../file-formats.ts";
import { localFilePath, saveCreatingFolder } from "../local-files.ts";
import { addListCommand, addRunCommands, type RunKindNames, withKind } from "../runs/commands.ts";
import { runSpec } from "../runs/follow.ts";
import { formatResult, resultOf } from "../runs/results.ts";
import { readSpec } from "../spec-file.ts";

const KINDS: RunKindNames = ["analysis"];

const FORMATS = new FileFormats(analysisFormatSchema.options, (format) => ANALYSIS_FORMATS[format].extension);

export function addAnalysisCommands(program: Command, context: CliContext): void {
  const analysis = program.command("analysis").description("look inside a model, and manage analyses");

  withUploadOptions(analysis.command("run"))
    .description("run operations over prompts or a dataset, and wait for them; Ctrl-C cancels the run")
    .argument("<config>", "a spec in YAML or JSON, whose `dataset` may be a local file")
    .argument("[overrides...]", "changes to the spec, such as model=e001-final limit=50")
    .option("--report <file>", `also write the results to a file ending in one of ${FORMATS.endings}`)
    .action(async (config: string, overrides: string[], { report }: { report?: string }) => {
      const copy = report === undefined ? undefined : { file: report, format: FORMATS.of(report, "Rename it.") };
      const spec = withKind(await readSpec(config, overrides), KINDS);
      await context.connect(async (connection) => {
        const run = await runSpec(connection, spec);
        if (copy) {
          await saveAnalysis(connection, run.id, copy.file, copy.format);
          connection.output.note(`Wrote ${copy.file}`);
        }
        connection.output.result(run, formatResult(run));
      });
    });

  addListCommand(analysis, context, KINDS, "list the analyses");

  analysis
    .command("export")
    .description("write an analysis to a file")
    .argument("<id>", "an analysis, such as a001")
    .argument("<file>", `ending in one of ${FORMATS.endings}`)
    .addOption(FORMATS.formatOption())
    .action((id: string, file: string, { format = FORMATS.of(file) }: { format?: AnalysisExportFormat }) =>
      context.connect(async (connection) => {
        await saveAnalysis(connection, id, file, format);
        connection.output.result({ file, format }, `Wrote ${file}`);
      }),
    );

  analysis
    .command("files")
    .description("save the files that an operation wrote, such as a sparse autoencoder")
    .argument("<id>", "an analysis, such as a001")
    .argument("<operation>", "the operation's name in that run")
    .argument("<folder>", "made if it is missing")
    .action((id: string, name: string, folder: string) =>
      context.connect(async ({ client, output, terminal }) => {
        const { files } = await client.operation(id, name);
        if (files.length === 0) {
          throw new TunesmithError("not_found", `${id}/${name} wrote no files. \`analysis export\` saves its results.`);
        }
        for (const file of files)
          await saveCreatingFolder(join(folder, file), client.operationFile(id, name, file, terminal.interrupted));
        output.result({ folder, files }, files.map((file) => `Wrote ${join(folder, file)}`).join("\n"));
      }),
    );

  addRunCommands(analysis, context);
}

function saveAnalysis(
  { client, terminal }: ServerConnection,
  id: string,
  file: string,
  format: AnalysisExportFormat,
): Promise<void> {
  return saveCreatingFolder(file, client.exportAnalysis(id, format, terminal.interrupted));
}

interface DiffOptions {
  readonly dataset?: string;
  readonly limit?: number;
  readonly seed?: number;
  readonly maxLength?: number;
  readonly html?: string;
}

export function addDiffCommand(program: Command, context: CliContext): void {
  withUploadOptions(program.command("diff"))
    .description("show what fine-tuning changed inside a model, and write an HTML report")
    .argument("<base>", "the model before: a base model, or an earlier checkpoint")
    .argument("<tuned>", "the model after, such as e001-final")
    .option("--dataset <dataset>", "rows like the training rows, by name or file (default: the training data)")
    .option("--limit <rows>", "the size of the sample (default: 32)", wholeNumber)
    .option("--seed <seed>", "chooses the sample (default: 0)", wholeNumber)
    .option("--max-length <tokens>", "tokens kept of each row (default: 512)", wholeNumber)
    .option("--html <file>", "where the report goes (default: named after the run, as a001-diff.html)")
    .action((base: string, tuned: string, { dataset, limit, seed, maxLength, html }: DiffOptions) =>
      context.connect(async (connection) => {
        const ops = [{ type: "diff", base, max_length: maxLength }];
        const spec = { kind: "analysis", model: tuned, dataset, limit, seed, ops };
        const run = await runSpec(connection, { spec, datasetFile: localFilePath(dataset, ".") });
        const report = html ?? `${run.id}-diff.html`;
        await saveAnalysis(connection, run.id, report, "html");
        const { findings } = resultOf(run, "analysis").diff as { findings: string[] };
        connection.output.result({ ...run, report }, [...findings, `Wrote ${report}`].join("\n\n"));
      }),
    );
}
