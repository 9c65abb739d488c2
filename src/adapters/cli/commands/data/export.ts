import { type Command, Option } from "commander";
import { type ExportFormat, exportFormatSchema } from "../../../../domain/data/datasets/import-export.ts";
import type { Context } from "../../context.ts";
import { FileFormats } from "../../file-formats.ts";
import { saveWhole } from "../../local-files.ts";

export const DATASET_FORMATS = new FileFormats(exportFormatSchema.options);

export const FORMAT_OPTION = new Option("--format <format>", "(default: the file's extension)").choices(
  exportFormatSchema.options,
);

export function addExportCommand(data: Command, context: Context): void {
  data
    .command("export")
    .description("write a dataset to a file")
    .argument("<dataset>", "name, or name@version")
    .argument("<file>", "ending in .jsonl, .csv or .parquet")
    .addOption(FORMAT_OPTION)
    .action((ref: string, file: string, { format = DATASET_FORMATS.of(file) }: { format?: ExportFormat }) =>
      context.connect(async ({ client, output, terminal }) => {
        await saveWhole(file, client.exportDataset(ref, format, terminal.interrupted));
        output.result({ file, format }, `Wrote ${file}`);
      }),
    );
}
