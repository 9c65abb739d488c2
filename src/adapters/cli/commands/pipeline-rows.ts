import { randomInt } from "node:crypto";
import { type Command, Option } from "commander";
import { stringify } from "yaml";
import type { PipelineCall, PipelineRow } from "../../../domain/data/pipelines/row.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { formatCost } from "../../../domain/text/quantities.ts";
import { wholeNumber } from "../arguments.ts";
import type { CliContext } from "../context.ts";

const ROWS_SHOWN = 10;

interface PipelineRowsOptions {
  readonly failed?: true;
  readonly filtered?: true;
  readonly random?: number;
  readonly limit: number;
}

export function addPipelineRowsCommand(pipeline: Command, context: CliContext): void {
  pipeline
    .command("rows")
    .description("read a run's rows, or one row with every call that made it")
    .argument("<id>", "a pipeline run")
    .argument("[row]", "a row's id")
    .option("--failed", "the rows that failed, with the reasons")
    .addOption(new Option("--filtered", "the rows that a step left out, with the reasons").conflicts("failed"))
    .option("--limit <rows>", "how many to show", wholeNumber, ROWS_SHOWN)
    .addOption(new Option("--random <rows>", "this many, drawn at random").argParser(wholeNumber).conflicts("limit"))
    .action((id: string, rowId: string | undefined, options: PipelineRowsOptions) =>
      context.connect(async ({ client, output }) => {
        if (rowId !== undefined) {
          const row = await findRow(client.pipelineRows(id), id, rowId);
          return output.result(row, [describeRow(row), ...row.calls.map(describeCall)].join("\n\n"));
        }
        const status = (options.failed && "failed") ?? (options.filtered && "filtered") ?? "written";
        const { rows, total } = await chooseRows(client.pipelineRows(id, status), options);
        output.result(rows, rows.map(describeRow).join("\n\n"));
        const more = rows[0] ? ` A row's calls: tunesmith pipeline rows ${id} ${rows[0].id}` : "";
        output.note(`${rows.length} of ${total} ${status} rows.${more}`);
      }),
    );
}

async function findRow(rows: AsyncIterable<PipelineRow>, run: string, id: string): Promise<PipelineRow> {
  for await (const row of rows) if (row.id === id) return row;
  throw new TunesmithError("not_found", `${run} has no row "${id}". See: tunesmith pipeline rows ${run}`);
}

/** Takes the first rows, or a random sample by reservoir sampling, so that only the rows to show are kept in memory. */
async function chooseRows(
  all: AsyncIterable<PipelineRow>,
  { random, limit }: PipelineRowsOptions,
): Promise<{ rows: PipelineRow[]; total: number }> {
  const size = random ?? limit;
  const rows: PipelineRow[] = [];
  let total = 0;
  for await (const row of all) {
    const place = random !== undefined && total >= size ? randomInt(total + 1) : total;
    if (place < size) rows[place] = row;
    total++;
  }
  return { rows: rows.sort((a, b) => a.index - b.index), total };
}

function describeRow({ id, source, status, step, reason, values }: PipelineRow): string {
  const why = status === "written" ? "" : `\n${status} at ${step}: ${reason}`;
  return `Row ${id}, from ${source}${why}\n${indented(values)}`;
}

function describeCall({ step, model, resolved_model, prompt_version, run, cost, ...call }: PipelineCall): string {
  const { settings, messages, reasoning, reply, finish_reason, usage } = call;
  const details = { prompt_version, settings, messages, reasoning, reply, finish_reason, usage };
  const known = Object.fromEntries(Object.entries(details).filter(([, value]) => value !== null));
  return `${step}: ${model} (${resolved_model}), in ${run}${cost ? `, ${formatCost(cost)}` : ""}\n${indented(known)}`;
}

function indented(value: object): string {
  return stringify(value, { lineWidth: 0, aliasDuplicateObjects: false }).trimEnd().replace(/^/gm, "  ");
}
