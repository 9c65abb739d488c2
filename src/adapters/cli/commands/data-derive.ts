import { type Command, InvalidArgumentError } from "commander";
import { pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import type { DeriveResult, WrittenDeriveRequest } from "../../../domain/data/datasets/derivation.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { resolveDatasetArgument } from "../local-files.ts";
import { readSpec } from "../spec-file.ts";
import { table } from "../table.ts";

interface DeriveOptions {
  readonly recipe?: string;
  readonly split?: string;
  readonly input?: string;
  readonly target?: string;
  readonly groupBy?: string;
  readonly seed?: number;
  readonly dryRun?: boolean;
}

const splitCommas = (text: string): string[] => text.split(",").map((item) => item.trim());

/** The flags of `data derive` that each add a step, in the order they are typed. The server validates the steps. */
const STEP_FLAGS: readonly (readonly [flag: string, help: string, toStep: (text: string) => object])[] = [
  [
    "--where <condition>",
    "keep the rows where, say, 'score >= 4'",
    (text) => ({ type: "filter", where: [parseCondition(text)] }),
  ],
  ["--dedupe", "drop repeated rows, ignoring case and spacing", () => ({ type: "dedupe" })],
  [
    "--dedupe-by <columns>",
    "drop repeated rows, comparing only these columns",
    (text) => ({ type: "dedupe", columns: splitCommas(text) }),
  ],
  ["--think <policy>", "require, allow or strip reasoning in replies", (policy) => ({ type: "think", policy })],
  ["--select <columns>", "keep only these columns", (text) => ({ type: "select", columns: splitCommas(text) })],
  ["--shuffle", "shuffle the rows", () => ({ type: "shuffle" })],
  ["--skip <count>", "drop the first rows", (text) => ({ type: "skip", count: wholeNumber(text) })],
  ["--take <count>", "keep the first rows", (text) => ({ type: "take", count: wholeNumber(text) })],
];

export function addDeriveCommand(data: Command, context: CliContext): void {
  const command = withUploadOptions(data.command("derive"))
    .description("make a dataset from others; steps run in the order typed")
    .argument("<name>", "the new dataset's name")
    .argument("[sources...]", "datasets or local files, each with an optional weight, as in chats:2");
  const stepParsers: (() => object)[] = [];
  for (const [flag, help, toStep] of STEP_FLAGS) {
    const option = command.createOption(flag, help);
    command.addOption(option).on(`option:${option.name()}`, (text: string) => stepParsers.push(() => toStep(text)));
  }
  command
    .option("--split <size>", "last of all, make NAME-train and NAME-test, with this share or number of test rows")
    .option("--input <column>", "for --split: the question, which stays on one side (default: found from the rows)")
    .option("--target <column>", "for --split, with --input: the label, which keeps its proportions")
    .option("--group-by <column>", "for --split: rows with the same value here stay on one side")
    .option("--seed <number>", "for shuffles, splits and mixes (default: 0)", wholeNumber)
    .option("--recipe <file>", "sources, steps and seed in YAML or JSON, which the command line adds to")
    .option("--dry-run", "count what each step would drop, and store nothing")
    .action(async (name: string, sources: string[], options: DeriveOptions) => {
      const steps = parseSteps(stepParsers, command);
      const { input, target, groupBy: group_by } = options;
      if (options.split === undefined && (input ?? target ?? group_by) !== undefined) {
        command.error("error: --input, --target and --group-by say how to split. Add --split.");
      }
      const columns = (input ?? target) === undefined ? undefined : { input, target };
      const recipe = options.recipe === undefined ? {} : (await readSpec(options.recipe)).spec;
      await context.connect(async (connection) => {
        const request = {
          ...recipe,
          name,
          sources: [recipe.sources ?? [], await resolveSources(connection, sources)].flat(),
          steps: [recipe.steps ?? [], steps].flat(),
          seed: options.seed ?? recipe.seed,
          dry_run: options.dryRun,
        };
        if (request.sources.length === 0) {
          throw new TunesmithError("invalid_request", `Name a source after "${name}", or give a --recipe.`);
        }
        const results: DeriveResult[] = [];
        for (const part of options.split === undefined ? [undefined] : ["train", "test"]) {
          const split = { type: "split", test_size: Number(options.split), keep: part, columns, group_by };
          const own = part && { name: `${name}-${part}`, steps: [...request.steps, split] };
          results.push(
            await connection.client.deriveDataset(
              { ...request, ...own } as WrittenDeriveRequest,
              connection.terminal.interrupted,
            ),
          );
        }
        connection.output.result(results.length > 1 ? results : results[0], results.map(formatDerivation).join("\n\n"));
      });
    });
}

function parseSteps(parsers: readonly (() => object)[], command: Command): object[] {
  try {
    return parsers.map((toStep) => toStep());
  } catch (error) {
    if (error instanceof InvalidArgumentError) command.error(`error: ${error.message}`);
    throw error;
  }
}

async function resolveSources(connection: ServerConnection, args: readonly string[]): Promise<object[]> {
  const sources: object[] = [];
  for (const text of args) {
    const [, source = text, weight] = /^(.+):(\d*\.?\d+)$/.exec(text) ?? [];
    sources.push({ dataset: await resolveDatasetArgument(connection, source), weight: weight && Number(weight) });
  }
  return sources;
}

/**
 * Parses a condition such as `score >= 4`, `lang in en,de` or `text not_empty`. Quoted values stay text: `id = "7"`.
 */
function parseCondition(text: string): object {
  const syntax = /^(.+?)(?:\s*(==|!=|<=|>=|=|<|>)|\s+((?:not_)?(?:in|contains|empty))(?=\s|$))\s*(.*)$/s;
  const [, column, symbol, word, rest = ""] = syntax.exec(text.trim()) ?? [];
  const op = word ?? symbol?.replace("==", "=");
  if (op === undefined) {
    throw new InvalidArgumentError(`"${text}" is not a condition such as 'score >= 4' or 'text contains refund'.`);
  }
  if (op.endsWith("empty")) return { column, op };
  if (op.endsWith("contains")) return { column, op, value: unquoted(rest) };
  return {
    column,
    op,
    value: op.endsWith("in") ? splitCommas(rest).map(parseScalar) : /[<>]/.test(op) ? Number(rest) : parseScalar(rest),
  };
}

/** Values such as 007 or a 20-digit id stay text, because as numbers they would also match other values. */
function parseScalar(text: string): string | number | boolean {
  if (/^(true|false)$/.test(text)) return text === "true";
  return /^-?(0|[1-9]\d{0,14})(\.\d+)?$/.test(text) ? Number(text) : unquoted(text);
}

function unquoted(text: string): string {
  return text.replace(/^(["'])(.*)\1$/s, "$2");
}

function formatDerivation({ dataset, rows, sources, steps }: DeriveResult): string {
  const stepRows = steps.flatMap(({ type, source, rows_in, rows_out, dropped }) => {
    const [first = "", ...others] = Object.entries(dropped).map(([reason, count]) => `${count}: ${reason}`);
    return [
      [source ? `${type} (${source})` : type, rows_in, rows_out, first],
      ...others.map((why) => ["", "", "", why]),
    ];
  });
  const splits = steps.flatMap(({ columns }) => {
    const labels = columns?.target === undefined ? "" : `, and any labels in "${columns.target}" in proportion`;
    return columns ? [`The split keeps each "${columns.input}" on one side${labels}.`] : [];
  });
  return [
    table([["SOURCE", "ROWS", "USED"], ...sources.map(({ dataset, available, used }) => [dataset, available, used])]),
    ...(steps.length > 0 ? [table([["STEP", "IN", "OUT", "DROPPED"], ...stepRows])] : []),
    ...splits,
    dataset ? `Added ${pinnedRef(dataset)}: ${rows} rows` : `This would give ${rows} rows. Nothing was derived.`,
  ].join("\n\n");
}
