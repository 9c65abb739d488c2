import { createInterface } from "node:readline/promises";
import { type Command, InvalidArgumentError } from "commander";
import { applyOverrides } from "../../../app/config/overrides.ts";
import { isRecord } from "../../../domain/collections.ts";
import { hasCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import { withDefaults } from "../../../domain/models/chat-defaults.ts";
import { collect } from "../../../domain/page.ts";
import type { Run } from "../../../domain/runs/run.ts";
import { formatPercent } from "../../../domain/text/quantities.ts";
import type { Trial } from "../../../domain/tuning/trial.ts";
import { winnerOf } from "../../../domain/tuning/trial.ts";
import type { Suspect } from "../../../domain/tuning/tune-result.ts";
import { repeated, wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { RunStoppedError } from "../exit.ts";
import { localFilePath, namesFolder } from "../local-files.ts";
import { addListCommand, addRunCommands, withKind } from "../runs/commands.ts";
import { runSpec } from "../runs/follow.ts";
import { formatResult, resultOf } from "../runs/results.ts";
import type { RawSpec, SpecFile } from "../spec-file.ts";
import { readSpec, uploadSpecFiles } from "../spec-file.ts";
import { table } from "../table.ts";

interface TuneOptions {
  readonly input?: string;
  readonly target?: string;
  readonly test?: string;
  readonly minutes?: number;
  readonly task?: string;
  readonly metric?: string;
  readonly baseModel?: string;
  readonly rival?: string[];
  readonly maxCost?: number;
  readonly allowStale?: true;
}

export function addTuneCommands(program: Command, context: CliContext): void {
  const tune = program.command("tune").description("find the best model for a file of examples: tunesmith tune FILE");

  withUploadOptions(tune.command("run", { isDefault: true }))
    .description("try each way to make a model, and test the best; `run` may be left out, and Ctrl-C cancels it")
    .argument("<file>", "a file of examples, a dataset's name, or a spec in YAML")
    .argument("[overrides...]", "other keys of the spec, such as seed=1 group_by=customer")
    .option("--input <column>", "the column that the model reads (default: found from the rows)")
    .option("--target <column>", "the column with the right answer (default: found from the rows)")
    .option("--test <file>", "test rows of your own (default: split off)")
    .option("--minutes <n>", "the time for the whole run, downloads aside (default: 10)", decimal)
    .option("--task <task>", "classification, extraction or generation (default: found from the targets)")
    .option("--metric <metric>", "what chooses the winner (default: chosen from the task)")
    .option("--base-model <model>", "the model to prompt and to fine-tune (default: SmolLM2-135M-Instruct)")
    .option("--rival <model>", "another model to try; repeat it for more", repeated)
    .option("--max-cost <dollars>", "the most to spend on the rivals", decimal)
    .option("--allow-stale", "use even a pipeline's stale or partial output")
    .action(async (source: string, overrides: string[], options: TuneOptions) => {
      const file = withKind(await specOf(source, overrides, options), ["tune"]);
      await context.connect(async (connection) => {
        await refuseFolder(connection, file.datasetFile ?? source);
        printTune(connection, await runTune(connection, file));
      });
    });

  addListCommand(tune, context, ["tune"], "list the runs");
  addRunCommands(tune, context);

  tune
    .command("suspects")
    .description("list the training rows that are probably mislabelled, most suspect first")
    .argument("<id>")
    .option("--limit <n>", "how many to list (default: 20, or all with --json)", wholeNumber)
    .action((id: string, { limit = context.options.json ? Number.POSITIVE_INFINITY : 20 }: { limit?: number }) =>
      context.connect(async ({ client, output }) => {
        const suspects = (await collect(client.suspects(id))).slice(0, limit);
        output.list(suspects, formatSuspects, "No row looks mislabelled.");
      }),
    );
}

async function refuseFolder(connection: ServerConnection, source: string): Promise<void> {
  if (!(await namesFolder(connection, source))) return;
  const command = `${connection.terminal.command} train run ${/^[\w./\\:-]+$/.test(source) ? source : `"${source}"`}`;
  throw new TunesmithError(
    "invalid_request",
    `${source} is a folder, and tune needs a file of inputs with their right answers. To train on a folder's documents, run: ${command}`,
  );
}

function decimal(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError(`"${text}" is not a number such as 5 or 0.5.`);
}

async function specOf(source: string, overrides: readonly string[], options: TuneOptions): Promise<SpecFile> {
  const { input, target, test, baseModel, rival, maxCost, minutes, task, metric } = options;
  const file: SpecFile = /\.ya?ml$/i.test(source)
    ? await readSpec(source, overrides)
    : { spec: applyOverrides({ dataset: source }, overrides), datasetFile: dataFile(source) };
  const columns = withDefaults(isRecord(file.spec.columns) ? file.spec.columns : {}, { input, target });
  const flags = { minutes, task, metric, test_dataset: test, base_model: baseModel, rivals: rival, max_cost: maxCost };
  const spec = withDefaults<RawSpec>(file.spec, {
    ...flags,
    allow_stale: options.allowStale,
    columns: Object.keys(columns).length > 0 ? columns : undefined,
  });
  return { ...file, spec, testFile: test === undefined && file.testFile ? file.testFile : dataFile(spec.test_dataset) };
}

/** A name that ends like a data file is taken as one even if it is missing, so that the error says so. */
function dataFile(name: unknown): string | undefined {
  return typeof name === "string" && /\.(csv|tsv|jsonl?|parquet|xlsx|gz)$/i.test(name)
    ? name
    : localFilePath(name, ".");
}

/** The flag for each key that the service may be in doubt about. */
const FLAGS: Partial<Record<string, string>> = {
  "columns.input": "--input",
  "columns.target": "--target",
  task: "--task",
};

/** Starts a tune run and waits for it. If the rows leave doubt, a person at a terminal is asked. */
export async function runTune(connection: ServerConnection, file: SpecFile): Promise<Run> {
  const { terminal, output } = connection;
  let spec = await uploadSpecFiles(connection, file);
  for (;;) {
    try {
      return await runSpec(connection, { spec });
    } catch (error) {
      if (error instanceof RunStoppedError && error.run.status === "cancelled")
        await noteBestSoFar(connection, error.run);
      const key = hasCode(error, "invalid_spec") ? error.faults[0]?.where : undefined;
      const flag = key && FLAGS[key];
      if (!flag) throw error;
      const message = `${messageOf(error)} Use ${flag}.`;
      if (!terminal.stdin.isTTY || !terminal.stderr.isTTY) {
        throw new TunesmithError("invalid_spec", message, { faults: (error as TunesmithError).faults });
      }
      output.note(messageOf(error));
      const prompt = createInterface({ input: terminal.stdin, output: terminal.stderr, terminal: false });
      const answer = (
        await prompt.question(`${flag.slice(2)}: `, { signal: terminal.interrupted }).finally(() => prompt.close())
      ).trim();
      if (answer === "") throw new TunesmithError("invalid_spec", message);
      spec = applyOverrides(spec, [`${key}=${JSON.stringify(answer)}`]);
    }
  }
}

async function noteBestSoFar({ client, output }: ServerConnection, { id }: Run): Promise<void> {
  const best = winnerOf(await collect(client.samples<Trial>(id)));
  if (best) output.note(`The best model so far is ${id}-best (${best.candidate}). It has not met the test rows.`);
}

export function printTune({ output, terminal }: ServerConnection, run: Run): void {
  const { model, task, suspects, eval: test } = resultOf(run, "tune");
  const next = [
    `chat ${model}`,
    `export ${model}`,
    task === "generation" ? `eval samples ${test}` : `eval confusion ${run.id}`,
    suspects && `tune suspects ${run.id}`,
  ].filter(Boolean);
  output.result(
    run,
    `\n${formatResult(run)}\n\nTry next:\n${next.map((args) => `  ${terminal.command} ${args}`).join("\n")}`,
  );
}

function formatSuspects(suspects: readonly Suspect[]): string {
  const rows = suspects.map(({ line, label, likely, probability, input }) => [
    line,
    label,
    likely,
    formatPercent(probability),
    input,
  ]);
  return table([["LINE", "LABEL", "LIKELY", "CHANCE", "INPUT"], ...rows]);
}
