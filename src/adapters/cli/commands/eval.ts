import { type Command, Option } from "commander";
import { applyOverrides } from "../../../app/config/overrides.ts";
import { EVAL_FORMATS, evalFormatSchema } from "../../../app/evaluation/results/export-formats.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { EvalListing } from "../../../domain/evaluation/catalogue/definition.ts";
import { type EvalExportFormat, shownReply, shownTargets } from "../../../domain/evaluation/exports/eval-report.ts";
import { outcomeSchema, type SampleOutcome } from "../../../domain/evaluation/outcomes.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import type { ScorerAgreement } from "../../../domain/scoring/judging/agreement.ts";
import { formatPercent } from "../../../domain/text/quantities.ts";
import { MODEL_ARGUMENT, wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { FileFormats } from "../file-formats.ts";
import { localFilePath, resolveDatasetArgument, SCRATCH_DATASET, saveAtomically } from "../local-files.ts";
import { addNamedListCommand, addRunCommands, type RunKindNames, runToResult } from "../runs/commands.ts";
import { formatConfusion } from "../runs/confusion.ts";
import { followRun } from "../runs/follow.ts";
import { formatGroups, formatResult } from "../runs/results.ts";
import { readSpec, type SpecFile, withModel } from "../spec-file.ts";
import { describedTable, table } from "../table.ts";

const KINDS: RunKindNames = ["eval"];

const CELL_CHARS = 48;

const FORMATS = new FileFormats(evalFormatSchema.options, (format) => EVAL_FORMATS[format].extension);

export function addEvalCommands(program: Command, context: CliContext): void {
  const evals = program.command("eval").description("score a model, and manage eval runs");

  withUploadOptions(evals.command("run", { isDefault: true }))
    .description("score a model and wait for the result, as in `eval gsm8k --model M`; Ctrl-C cancels the run")
    .argument("<eval>", "a name from `eval list`, or a spec in YAML or JSON")
    .argument("[model]", "the same as --model")
    .argument("[overrides...]", "changes to the spec, such as limit=100 dataset=./test.jsonl")
    .option("-m, --model <model>", MODEL_ARGUMENT)
    .action(async (name: string, first: string | undefined, rest: string[], options: { model?: string }) => {
      const words = first === undefined ? [] : [first, ...rest];
      const model = options.model ?? (first?.includes("=") ? undefined : words.shift());
      const file = await readEvalSpec(name, words);
      if (model === undefined && file.spec.model === undefined) {
        const message = `${name} names no model. Write: tunesmith eval ${name} --model MODEL`;
        throw new TunesmithError("invalid_request", message);
      }
      await runToResult(context, KINDS, model === undefined ? file : withModel(file, model));
    });

  evals
    .command("regrade")
    .description("score a run's saved replies again, as a new run, without asking the model")
    .argument("<id>", "an eval run")
    .argument("[changes...]", "such as 'scorers=[numeric]' reducer=majority group_by=topic")
    .action((id: string, changes: string[]) =>
      context.connect(async (connection) => {
        const started = await connection.client.regrade(id, applyOverrides({}, changes));
        connection.output.note(`Started ${started.id}`);
        const run = await followRun(connection, started);
        connection.output.result(run, formatResult(run));
      }),
    );

  evals
    .command("breakdown <id> <column>")
    .description("show a run's scores for each value of a column")
    .action((id: string, column: string) =>
      context.connect(async ({ client, output }) => {
        const groups = await client.breakdown(id, column);
        output.result(groups, formatGroups(column, groups));
      }),
    );

  evals
    .command("confusion <id>")
    .description("show precision and recall by class or JSON field, and what each class was mistaken for")
    .option("--scorer <name>", "which scorer, if the run has several")
    .action((id: string, { scorer }: { scorer?: string }) =>
      context.connect(async ({ client, output }) => {
        const confusion = await client.confusion(id, { scorer });
        output.result(confusion, formatConfusion(confusion));
      }),
    );

  evals
    .command("samples <id>")
    .description("list a run's samples")
    .addOption(new Option("--outcome <outcome>", "only the samples with this outcome").choices(outcomeSchema.options))
    .option("--scorer <name>", "the scorer whose outcome is matched (default: any)")
    .option("--limit <count>", "at most this many", wholeNumber, 20)
    .action((id: string, { limit, ...filter }: { outcome?: SampleOutcome; scorer?: string; limit: number }) =>
      context.connect(async ({ client, output }) => {
        const samples: EvalSample[] = [];
        for await (const sample of client.samples<EvalSample>(id, filter))
          if (limit === 0 || samples.push(sample) === limit) break;
        const header = ["ROW", "TARGET", "REPLY", "SCORES"];
        output.list(samples, () => table([header, ...samples.map(sampleCells)]), "No such samples.");
      }),
    );

  evals
    .command("export")
    .description("write an eval run to a file")
    .argument("<id>", "an eval run, such as v001")
    .argument("<file>", `ending in one of ${FORMATS.endings}`)
    .addOption(FORMATS.formatOption())
    .action((id: string, file: string, { format = FORMATS.of(file) }: { format?: EvalExportFormat }) =>
      context.connect(async ({ client, output, terminal }) => {
        await saveAtomically(file, client.exportEval(id, format, terminal.interrupted));
        output.result({ file, format }, `Wrote ${file}`);
      }),
    );

  addNamedListCommand(evals, context, {
    kind: "eval",
    description: "list the evals that can be run by name",
    list: (client) => client.evals(),
    format: evalTable,
  });

  withUploadOptions(evals.command("agreement"))
    .description("measure how well a run's judge, or any scorer, agrees with your ratings")
    .argument("<run>", "an eval run's id")
    .argument("<column>", "the column with the ratings")
    .option("--scorer <name>", "which scorer, if the run has several")
    .option("--ratings <dataset>", "a dataset or file with `index` or `row_id` (default: the run's dataset)")
    .action((id: string, column: string, { scorer, ratings }: { scorer?: string; ratings?: string }) =>
      context.connect(async (connection) => {
        const dataset = ratings && (await resolveDatasetArgument(connection, ratings, SCRATCH_DATASET));
        const agreement = await connection.client.agreement(id, { column, scorer, dataset });
        connection.output.result(agreement, formatAgreement(agreement));
      }),
    );

  addRunCommands(evals, context);
}

async function readEvalSpec(nameOrPath: string, overrides: readonly string[]): Promise<SpecFile> {
  if (/\.(ya?ml|json)$/i.test(nameOrPath) || localFilePath(nameOrPath, ".")) return readSpec(nameOrPath, overrides);
  const spec = applyOverrides({ eval: nameOrPath }, overrides);
  return { spec, datasetFile: localFilePath(spec.dataset, ".") };
}

function sampleCells(sample: EvalSample): string[] {
  const scores = Object.entries(sample.scores).map(
    ([name, { value }]) => `${name} ${value === null ? "unscored" : +value.toFixed(3)}`,
  );
  const texts = [shownTargets(sample).join(" | "), shownReply(sample) ?? ""].map(keepEnd);
  return [String(sample.row_id), ...texts, sample.error ?? scores.join(", ")];
}

/** Shortens a text to fit a table cell. The end is kept, because that is where the answer usually is. */
function keepEnd(text: string): string {
  const chars = [...text.replace(/\s+/g, " ").trim()];
  return chars.length > CELL_CHARS ? `…${chars.slice(1 - CELL_CHARS).join("")}` : chars.join("");
}

function evalTable(listings: readonly EvalListing[]): string {
  return describedTable(
    [["EVAL", "FROM"], ...listings.map(({ name, file }) => [name, file ?? "built-in"])],
    listings.map(({ description, error }) => (error ? "(cannot be used)" : description)),
  );
}

function formatAgreement({
  scorer,
  column,
  n,
  left_out,
  confusion,
  disagreements,
  ...measures
}: ScorerAgreement): string {
  const { levels, counts } = confusion;
  const fixed = (value: number | null): string => value?.toFixed(3) ?? "undefined";
  const worst = disagreements.map(({ index, row_id, rating, score }) => [index, row_id, rating, +score.toFixed(2)]);
  return [
    `${scorer} against ${column}: n = ${n}, leaving out ${left_out.unrated} unrated and ${left_out.unscored} unscored.`,
    table([
      ["exact agreement", formatPercent(measures.exact)],
      ["Cohen's kappa", fixed(measures.kappa)],
      ...(levels.length > 2 ? [["weighted kappa", fixed(measures.weighted_kappa)]] : []),
      ["Spearman", fixed(measures.spearman)],
    ]),
    table([[`${column} \\ ${scorer}`, ...levels], ...counts.map((row, i) => [levels[i], ...row])]),
    ...(worst.length > 0 ? [`The widest disagreements:\n${table([["sample", "row", column, scorer], ...worst])}`] : []),
  ].join("\n\n");
}
