import type { Command } from "commander";
import { pinnedRef } from "../../../../domain/data/datasets/dataset.ts";
import { collect } from "../../../../domain/page.ts";
import type { Context } from "../../context.ts";
import { uploadFile } from "../../local-files.ts";
import { table } from "../../table.ts";
import { withUploadOptions } from "../../upload-options.ts";
import { addDeriveCommand } from "./derive.ts";
import { addExportCommand } from "./export.ts";
import { addImportCommand } from "./import.ts";
import { addInspectCommands } from "./inspect.ts";
import { addSampleCommand } from "./sample.ts";

export function addDataCommands(program: Command, context: Context): void {
  const data = program.command("data").description("add, derive, check, list and delete datasets");

  withUploadOptions(data.command("add"))
    .description("upload a file as the newest version of a dataset")
    .argument("<file>", "JSONL, JSON, CSV, TSV, Excel (.xlsx), Parquet, text or Markdown, gzipped or not")
    .option("--name <name>", "the dataset's name (default: the file's, without its extension)")
    .option("--format <format>", "jsonl, json, csv, tsv, xlsx, parquet or text (default: detected)")
    .action((file: string, options: { name?: string; format?: string }) =>
      context.connect(async (connection) => {
        const dataset = await uploadFile(connection, file, options);
        const text = `Added ${pinnedRef(dataset)}: ${dataset.rows} rows, with columns ${dataset.columns.join(", ")}`;
        connection.output.result(dataset, text);
      }),
    );

  addImportCommand(data, context);
  addExportCommand(data, context);

  addDeriveCommand(data, context);
  addInspectCommands(data, context);
  addSampleCommand(data, context);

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
        output.result(datasets, rows.length === 0 ? none : table([["NAME", "VERSION", "ROWS", "COLUMNS"], ...rows]));
      }),
    );
}
