import { type Command, Option } from "commander";
import type { LineageNode, LineageRequest } from "../../../domain/operations/lineage.ts";
import type { Context } from "../context.ts";

export function addLineageCommand(program: Command, context: Context): void {
  program
    .command("lineage <name>")
    .description("trace a model or a dataset back through its runs, data, prompts and documents")
    .addOption(new Option("--type <type>", "needed only if both have that name").choices(["model", "dataset"]))
    .action((name: string, { type }: Pick<LineageRequest, "type">) =>
      context.connect(async ({ client, output }) => {
        const root = await client.lineage({ name, type });
        output.result(root, treeLines(root).join("\n"));
      }),
    );
}

function treeLines(node: LineageNode): string[] {
  const below = node.from.flatMap((source, i) => {
    const [branch, trunk] = i === node.from.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return treeLines(source).map((line, row) => (row === 0 ? branch : trunk) + line);
  });
  return [label(node), ...below];
}

function label({ type, name, role, facts, repeated }: LineageNode): string {
  const told = Object.entries(facts).flatMap(([key, value]) => (value === name ? [] : `${key}: ${value}`));
  return `${role ? `${role} ` : ""}${type} ${name}  (${repeated ? "see above" : told.join(", ")})`;
}
