import { applyThinkPolicy } from "../../../domain/chat/think-tags.ts";
import { pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { faultsOfRow } from "../../../domain/data/datasets/findings.ts";
import { pairColumnsSchema, toPairOfChats } from "../../../domain/data/datasets/preferences.ts";
import type { RowValues, SourceRow } from "../../../domain/data/datasets/row.ts";
import { recognisedChat, shapeOfRow } from "../../../domain/data/datasets/shapes.ts";
import type { PipelineResult } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { InFlightRow, PipelineRow, RowStatus } from "../../../domain/data/pipelines/row.ts";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import type { TaskGroup } from "../../concurrency/task-group.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { Datasets } from "../datasets/datasets.ts";

interface OutputOptions {
  readonly name: string;
  readonly partial: boolean;
  onLastRow(): Promise<void>;
}

/** Stores every row as a sample of the run, and saves the rows that were not filtered or failed as a dataset. */
export async function writeOutput(
  rows: AsyncIterable<InFlightRow>,
  { name, partial, onLastRow }: OutputOptions,
  { run, tasks, datasets }: { run: RunContext; tasks: TaskGroup; datasets: Datasets },
): Promise<Pick<PipelineResult, "dataset" | "counts">> {
  const counts = { written: 0, failed: 0, filtered: 0 };
  const firstReason: Partial<Record<RowStatus, string>> = {};
  let total = 0;

  async function record(finished: InFlightRow): Promise<PipelineRow[]> {
    const fault = finished.status === "written" ? outputFault(finished.values) : undefined;
    const row: InFlightRow = fault ? { ...finished, status: "failed", step: "output", reason: fault } : finished;
    const sample = { index: total++, ...row, output_row: row.status === "written" ? counts.written : null };
    counts[row.status]++;
    firstReason[row.status] ??= `The first, at ${row.step}: ${row.reason}`;
    await run.addSample(sample);
    return [sample];
  }

  async function* written(): AsyncGenerator<SourceRow> {
    for await (const { output_row, values } of tasks.flatMap(rows, record)) {
      if (output_row !== null) yield { line: output_row + 1, values };
    }
    // A retried row can displace a later duplicate and all its children, so an earlier pass may have had more rows.
    await run.dropSamples(total);
    await onLastRow();
    if (counts.written > 0) return;
    const outcomes = `${counts.failed} failed and ${counts.filtered} were filtered`;
    throw new TunesmithError(
      "invalid_data",
      `No row is left: ${outcomes}. ${firstReason.failed ?? firstReason.filtered}`,
    );
  }

  const origin = { type: "pipeline", run: run.id, partial } as const;
  const dataset = await datasets.save({ name, origin, rows: written(), by: run.attemptId });
  await run.retract((warning) => /^\d+ of \d+ rows failed/.test(warning));
  if (counts.failed > 0) {
    await run.warn(`${counts.failed} of ${total} rows failed, and were left out. ${firstReason.failed}`);
  }
  return { dataset: pinnedRef(dataset), counts };
}

/** Explains what is wrong with an output row whose columns mark it as a chat or a preference pair, if anything is. */
function outputFault(values: RowValues): string | undefined {
  const row = { line: 1, values };
  const shape = shapeOfRow(row);
  if (!shape) return undefined;
  try {
    const pair = shape === "preference" ? toPairOfChats(row, pairColumnsSchema.parse({})) : undefined;
    const chats = pair ? [pair.chosen, pair.rejected] : [recognisedChat(row)];
    for (const chat of chats) applyThinkPolicy(chat, "allow");
    return undefined;
  } catch (error) {
    if (!hasCode(error, "invalid_data")) throw error;
    return `It is not a valid ${shape} row: ${faultsOfRow(error, row).join(" ")}`;
  }
}
