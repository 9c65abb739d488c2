import { randomInt } from "node:crypto";
import type { Command } from "commander";
import { isRecord } from "../../../../domain/collections.ts";
import type { DatasetRow } from "../../../../domain/data/datasets/dataset.ts";
import { wholeNumber } from "../../arguments.ts";
import type { Context } from "../../context.ts";

export function addSampleCommand(data: Command, context: Context): void {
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
}

function formatRow({ id, values }: DatasetRow): string {
  const lines = Object.entries(values).flatMap(([column, cell]) =>
    Array.isArray(cell) && cell.length > 0 && cell.every(isPlainMessage)
      ? cell.map(({ role, content }) => `${column} (${role}): ${content}`)
      : `${column}: ${typeof cell === "string" ? cell : JSON.stringify(cell)}`,
  );
  return [`--- row ${id}`, ...lines.map((line) => line.replaceAll("\n", "\n  "))].join("\n");
}

/** One with more to it, such as tool calls, is shown as JSON so that nothing is hidden. */
function isPlainMessage(value: unknown): value is { role: string; content: string } {
  if (!isRecord(value)) return false;
  return typeof value.role === "string" && typeof value.content === "string" && Object.keys(value).length === 2;
}
