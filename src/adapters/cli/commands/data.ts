import { randomInt } from "node:crypto";
import type { Command } from "commander";
import { isRecord } from "../../../domain/collections.ts";
import { type Dataset, type DatasetRow, pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { type DatasetExportFormat, exportFormatSchema } from "../../../domain/data/datasets/import-export.ts";
import { collect } from "../../../domain/page.ts";
import { wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { FileFormats } from "../file-formats.ts";
import { saveAtomically, uploadFile } from "../local-files.ts";
import { table } from "../table.ts";
import { addDeriveCommand } from "./data-derive.ts";
import { addInspectCommands } from "./data-inspect.ts";

export const DATASET_FORMATS = new FileFormats(exportFormatSchema.options);

export function addDataCommands(program: Command, context: CliContext): void {
  const data = program.command("data").description("add, derive, check, list and delete datasets");

  withUploadOptions(data.command("add"))
    .description("upload a file, or a folder of documents, as the newest version of a dataset")
    .argument("<file>", "JSONL, JSON, CSV, TSV, Excel (.xlsx), Parquet, text or Markdown, gzipped or not; or a folder")
    .option("--name <name>", "the dataset's name (default: the file's, without its extension)")
    .option("--format <format>", "jsonl, json, csv, tsv, xlsx, parquet or text (default: detected)")
    .action((file: string, options: { name?: string; format?: string }) =>
      context.connect(async (connection) => {
        const dataset = await uploadFile(connection, file, options);
        connection.output.result(dataset, formatAdded(dataset));
      }),
    );

  data
    .command("import")
    .description("import a split of a dataset from the Hugging Face Hub")
    .argument("<id>", "such as openai/gsm8k")
    .option("--name <name>", "the dataset's name here (default: the last part of the id)")
    // The flag is --subset because --config already names the service's config file.
    .option("--subset <config>", "the Hub dataset's config (default: the only one, or default)")
    .option("--split <split>", "(default: the only one, or train)")
    .option("--limit <rows>", "take only the first rows", Number)
    .action((id: string, options: { name?: string; subset?: string; split?: string; limit?: number }) =>
      context.connect(async ({ client, output, terminal }) => {
        const { name = id.slice(id.lastIndexOf("/") + 1), subset: config, split, limit } = options;
        output.note(`Importing ${id}...`);
        const dataset = await client.importDataset({ name, id, config, split, limit }, terminal.interrupted);
        for (const warning of dataset.warnings) output.warn(warning);
        output.result(dataset, formatAdded(dataset));
      }),
    );

  data
    .command("export")
    .description("write a dataset to a file")
    .argument("<dataset>", "name, or name@version")
    .argument("<file>", "ending in .jsonl, .csv or .parquet")
    .addOption(DATASET_FORMATS.formatOption())
    .action((ref: string, file: string, { format = DATASET_FORMATS.of(file) }: { format?: DatasetExportFormat }) =>
      context.connect(async ({ client, output, terminal }) => {
        await saveAtomically(file, client.exportDataset(ref, format, terminal.interrupted));
        output.result({ file, format }, `Wrote ${file}`);
      }),
    );

  addDeriveCommand(data, context);
  addInspectCommands(data, context);

  data
    .command("sample")
    .description("read rows drawn at random")
    .argument("<dataset>", "a name, or name@version")
    .option("-n, --count <rows>", "how many", wholeNumber, 10)
    .option("--seed <number>", "to draw the same rows again (default: a new one)", wholeNumber)
    .action((dataset: string, { count, seed = randomInt(10_000) }: { count: number; seed?: number }) =>
      context.connect(async ({ client, output }) => {
        const rows = await client.sampleDataset(dataset, { count, seed });
        output.note(`Drawn with --seed ${seed}`);
        output.result(rows, rows.map(formatRow).join("\n\n"));
      }),
    );

  data
    .command("delete")
    .description("delete a dataset that nothing uses, for good")
    .argument("<dataset>", "name@version, or a name that has one version")
    .option("--all", "every version of the name")
    .action((ref: string, { all }: { all?: true }) =>
      context.connect(async ({ client, output }) => {
        await client.deleteDataset(ref, { all });
        output.result({ dataset: ref, deleted: true }, `Deleted ${all ? "every version of " : ""}${ref}`);
      }),
    );

  data
    .command("list")
    .description("list the datasets")
    .action(() =>
      context.connect(async ({ client, output }) => {
        const datasets = await collect(client.datasets());
        const rows = datasets.map(({ name, version, rows, columns }) => [name, version, rows, columns.join(", ")]);
        const none = "No datasets yet. Add one with: tunesmith data add FILE";
        output.list(datasets, () => table([["NAME", "VERSION", "ROWS", "COLUMNS"], ...rows]), none);
      }),
    );
}

function formatAdded(dataset: Dataset): string {
  return `Added ${pinnedRef(dataset)}: ${dataset.rows} rows, with columns ${dataset.columns.join(", ")}`;
}

function formatRow({ id, values }: DatasetRow): string {
  const lines = Object.entries(values).flatMap(([column, cell]) =>
    Array.isArray(cell) && cell.length > 0 && cell.every(isPlainMessage)
      ? cell.map(({ role, content }) => `${column} (${role}): ${content}`)
      : `${column}: ${typeof cell === "string" ? cell : JSON.stringify(cell)}`,
  );
  return [`--- row ${id}`, ...lines.map((line) => line.replaceAll("\n", "\n  "))].join("\n");
}

/** Whether a message has only a role and text. Other messages are shown as JSON, so that tool calls are not hidden. */
function isPlainMessage(value: unknown): value is { role: string; content: string } {
  if (!isRecord(value)) return false;
  return typeof value.role === "string" && typeof value.content === "string" && Object.keys(value).length === 2;
}
