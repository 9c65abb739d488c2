import type { Command } from "commander";
import type { DatasetFinding } from "../../../domain/data/datasets/findings.ts";
import type {
  DatasetPreview,
  DatasetReport,
  WrittenPreviewRequest,
  WrittenReportRequest,
} from "../../../domain/data/datasets/report.ts";
import type { TrainedSpan } from "../../../domain/models/renderers/preview.ts";
import { wholeNumber, withUploadOptions } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { ExitCodeError } from "../exit.ts";
import { resolveDatasetArgument, SCRATCH_DATASET } from "../local-files.ts";
import { printable, type Terminal } from "../output.ts";

const ROWS_LISTED = 10;

interface RenderOptions {
  readonly model?: string;
  readonly renderer?: string;
  readonly input?: string;
  readonly target?: string;
  readonly targets?: string;
  readonly text?: string;
  readonly systemPrompt?: string;
  readonly trainOn?: string;
  readonly think?: string;
  readonly perReply?: boolean;
  readonly maxLength?: number;
}

export function addInspectCommands(data: Command, context: CliContext): void {
  withRenderOptions(data.command("check").description("find what would go wrong in training; exits 1 on errors"))
    .option("--model <model>", "the model whose tokenizer counts the tokens (default: tokens are not checked)")
    .option("--against <dataset>", "another dataset or file, to find the questions that both ask")
    .option("--against-input <column>", "the other dataset's column with the user's text (default: as --input)")
    .option("--strict", "exit 1 on warnings too")
    .action((dataset: string, options: RenderOptions & { against?: string; againstInput?: string; strict?: boolean }) =>
      context.connect(async (connection) => {
        const { client, output, terminal } = connection;
        const ref = await resolveDatasetArgument(connection, dataset, SCRATCH_DATASET);
        const request = {
          ...renderSettingsOf(options),
          against: options.against && (await resolveDatasetArgument(connection, options.against, SCRATCH_DATASET)),
          against_columns: options.againstInput && { input: options.againstInput },
        };
        const report = await client.datasetReport(ref, request as WrittenReportRequest, terminal.interrupted);
        output.result(report, formatReport(dataset, report));
        if (!report.ok || (options.strict && report.findings.length + report.warnings.length > 0))
          throw new ExitCodeError();
      }),
    );

  withRenderOptions(data.command("show").description("show rows as the model sees them, marking the trained tokens"))
    .requiredOption("--model <model>", "the model whose tokenizer and chat format to use")
    .option("--rows <ids>", "row ids from 0, such as 0,7 (default: the first three)", (ids) =>
      ids.split(",").map(wholeNumber),
    )
    .action((dataset: string, options: RenderOptions & { rows?: number[] }) =>
      context.connect(async (connection) => {
        const { client, output, terminal } = connection;
        const ref = await resolveDatasetArgument(connection, dataset, SCRATCH_DATASET);
        const preview = await client.previewDataset(ref, {
          ...renderSettingsOf(options),
          rows: options.rows,
        } as WrittenPreviewRequest);
        if (context.options.json) output.result(preview, "");
        else terminal.stdout.write(formatPreview(preview, wantsColour(terminal)));
      }),
    );
}

function withRenderOptions(command: Command): Command {
  return withUploadOptions(command)
    .argument("<dataset>", "a dataset, a local file, or a folder of documents")
    .option("--input <column>", "the column with the user's text, if the rows are not chats")
    .option("--target <column>", "the column with the wanted reply")
    .option("--targets <column>", "the column with a list of replies, each of which is right")
    .option("--text <column>", "in place of those, the column with documents to learn as raw text")
    .option("--system-prompt <text>", "put first in each chat that has none")
    .option("--renderer <name>", "the chat format (default: the model's)")
    .option("--train-on <mode>", "which messages are trained (default: all_assistant_messages)")
    .option("--think <policy>", "require, allow or strip reasoning (default: allow)")
    .option("--per-reply", "one example for each trained reply")
    .option("--max-length <tokens>", "tokens kept of each example (default: the model's context)", wholeNumber);
}

function renderSettingsOf({ model, renderer, input, target, targets, text, think, ...options }: RenderOptions): object {
  return {
    model,
    renderer,
    think,
    columns: (input ?? target ?? targets ?? text) === undefined ? undefined : { input, target, targets, text },
    system_prompt: options.systemPrompt,
    train_on: options.trainOn,
    per_reply: options.perReply,
    max_length: options.maxLength,
  };
}

function formatReport(name: string, report: DatasetReport): string {
  const { ok, rows, usable, renderer, max_length, tokens, blocks, findings, warnings } = report;
  const unit = blocks === undefined ? `an example under ${renderer}` : "a document";
  const packing = blocks === undefined ? "" : ` As raw text, they fill ${blocks} blocks of ${max_length}.`;
  const unlimited = max_length === null ? " The model's context is unknown: add --max-length to see what is cut." : "";
  const lengths = tokens
    ? `Tokens ${unit}: min ${tokens.min}, median ${tokens.median}, p95 ${tokens.p95}, max ${tokens.max}. ` +
      `In all ${tokens.total}, of which ${tokens.trained} are trained.${packing}${unlimited}`
    : `Tokens were not checked${renderer ? "" : ": add --model"}.`;
  return [
    `${name}: ${usable} of ${rows} rows are usable.\n${lengths}`,
    ...findings.map(formatFinding),
    ...warnings.map((warning) => `warning: ${warning}`),
    ok ? "No errors." : "Training would refuse this dataset.",
  ].join("\n\n");
}

function formatFinding({ severity, summary, count, rows }: DatasetFinding): string {
  const listed = rows
    .slice(0, ROWS_LISTED)
    .flatMap(({ line, details }) => details.map((text) => `  line ${line}: ${text}`));
  const more = count > ROWS_LISTED ? [`  and ${count - ROWS_LISTED} more`] : [];
  return [`${severity}: ${summary} (${count} ${count === 1 ? "row" : "rows"})`, ...listed, ...more].join("\n");
}

/** Marks trained tokens with brackets, so that the preview can be read without colour. */
function formatPreview({ renderer, examples }: DatasetPreview, colour: boolean): string {
  const mark = ({ text, trained }: TrainedSpan): string => {
    const shown = trained ? `⟦${printable(text)}⟧` : printable(text);
    return colour ? `\x1b[${trained ? "32" : "2"}m${shown}\x1b[0m` : shown;
  };
  const blocks = examples.map(({ row_id, line, tokens, weights, cut, in_later_blocks: later, spans }) => {
    const rest = later ? `, and ${later} more in later blocks` : "";
    const counts = `${tokens.length} tokens, ${weights.filter(Boolean).length} trained${cut > 0 ? `, ${cut} more cut off` : ""}`;
    return `--- row ${row_id} (line ${line}): ${counts}${rest}\n${spans.map(mark).join("").replace(/\n$/, "")}`;
  });
  return `${[`${examples[0]?.in_later_blocks === undefined ? `Rendered by ${renderer}` : "Read as raw text"}. Trained tokens are ⟦in brackets⟧.`, ...blocks].join("\n\n")}\n`;
}

function wantsColour({ stdout, env }: Terminal): boolean {
  if (env.FORCE_COLOR) return env.FORCE_COLOR !== "0";
  return !env.NO_COLOR && "isTTY" in stdout && stdout.isTTY === true;
}
