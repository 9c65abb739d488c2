import type { Command } from "commander";
import { pinnedRef } from "../../../../domain/data/datasets/dataset.ts";
import type { Context } from "../../context.ts";

export function addImportCommand(data: Command, context: Context): void {
  data
    .command("import")
    .description("import a split of a dataset from the Hugging Face Hub")
    .argument("<id>", "such as openai/gsm8k")
    .option("--name <name>", "the dataset's name here (default: the last part of the id)")
    // --config is taken: it names the service's own file.
    .option("--subset <config>", "the Hub dataset's config (default: the only one, or default)")
    .option("--split <split>", "(default: the only one, or train)")
    .option("--limit <rows>", "take only the first rows", Number)
    .action((id: string, options: { name?: string; subset?: string; split?: string; limit?: number }) =>
      context.connect(async ({ client, output, terminal }) => {
        const { name = id.slice(id.lastIndexOf("/") + 1), subset: config, split, limit } = options;
        output.note(`Importing ${id}...`);
        const dataset = await client.importDataset({ name, id, config, split, limit }, terminal.interrupted);
        for (const warning of dataset.warnings) output.warn(warning);
        output.result(
          dataset,
          `Added ${pinnedRef(dataset)}: ${dataset.rows} rows, with columns ${dataset.columns.join(", ")}`,
        );
      }),
    );
}
