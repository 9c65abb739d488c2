import { mkdir } from "node:fs/promises";
import { dirname, extname, join } from "node:path";
import { type Command, Option } from "commander";
import { ANALYSIS_FORMATS, analysisFormatSchema } from "../../../../app/analysis/export-formats.ts";
import type { AnalysisFormat } from "../../../../domain/analysis/report.ts";
import { TunesmithError } from "../../../../domain/errors.ts";
import type { Connection, Context } from "../../context.ts";
import { saveWhole } from "../../local-files.ts";
import { runSpec } from "../../runs/follow.ts";
import { ALL_OPTION, addRunCommands, type Kinds, listRuns, withKind } from "../../runs/life-cycle.ts";
import { readSpec } from "../../spec-file.ts";
import { formatResult } from "../../text.ts";

const KINDS: Kinds = ["analysis"];

const ENDINGS = Object.values(ANALYSIS_FORMATS)
  .map(({ extension }) => `.${extension}`)
  .join(", ");

export function addAnalysisCommands(program: Command, context: Context): void {
  const analysis = program.command("analysis").description("look inside a model, and manage analyses");

  analysis
    .command("run")
    .description("run operations over prompts or a dataset, and wait for them; Ctrl-C cancels the run")
    .argument("<config>", "a spec in YAML or JSON, whose `dataset` may be a local file")
    .argument("[overrides...]", "changes to the spec, such as model=e001-final limit=50")
    .option("--report <file>", `also write the results to a file ending in one of ${ENDINGS}`)
    .action(async (config: string, overrides: string[], { report }: { report?: string }) => {
      const copy = report === undefined ? undefined : { file: report, format: formatOf(report) };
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

  analysis
    .command("list")
    .description("list the analyses")
    .option(...ALL_OPTION)
    .action(({ all }: { all?: true }) =>
      context.connect(async ({ client, output }) => {
        const { runs, text } = await listRuns(client, analysis, KINDS, all);
        output.result(runs, text);
      }),
    );

  analysis
    .command("export")
    .description("write an analysis to a file")
    .argument("<id>", "an analysis, such as a001")
    .argument("<file>", `ending in one of ${ENDINGS}`)
    .addOption(
      new Option("--format <format>", "(default: by the file's extension)").choices(analysisFormatSchema.options),
    )
    .action((id: string, file: string, { format = formatOf(file) }: { format?: AnalysisFormat }) =>
      context.connect(async (connection) => {
        await saveAnalysis(connection, id, file, format);
        connection.output.result({ file, format }, `Wrote ${file}`);
      }),
    );

  analysis
    .command("files")
    .description("save the files that an operation wrote, such as a sparse autoencoder")
    .argument("<id>", "an analysis, such as a001")
    .argument("<operation>", "its name in that run")
    .argument("<folder>", "made if it is missing")
    .action((id: string, name: string, folder: string) =>
      context.connect(async ({ client, output, terminal }) => {
        const { files } = await client.operation(id, name);
        if (files.length === 0) {
          throw new TunesmithError("not_found", `${id}/${name} wrote no files. \`analysis export\` saves its results.`);
        }
        for (const file of files)
          await save(join(folder, file), client.operationFile(id, name, file, terminal.interrupted));
        output.result({ folder, files }, files.map((file) => `Wrote ${join(folder, file)}`).join("\n"));
      }),
    );

  addRunCommands(analysis, context);
}

export function saveAnalysis(
  { client, terminal }: Connection,
  id: string,
  file: string,
  format: AnalysisFormat,
): Promise<void> {
  return save(file, client.exportAnalysis(id, format, terminal.interrupted));
}

async function save(file: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  // If the folder cannot be made, saving says why.
  await mkdir(dirname(file), { recursive: true }).catch(() => {});
  await saveWhole(file, bytes);
}

function formatOf(file: string): AnalysisFormat {
  const extension = extname(file).slice(1).toLowerCase();
  const format = analysisFormatSchema.options.find((each) => ANALYSIS_FORMATS[each].extension === extension);
  if (format) return format;
  throw new TunesmithError("invalid_request", `${file} ends in none of ${ENDINGS}. Rename it.`);
}
