import { pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { outputFault } from "../../../domain/data/pipelines/columns.ts";
import type { PipelineResult } from "../../../domain/data/pipelines/result.ts";
import type { FlowingRow, PipelineRow, RowStatus } from "../../../domain/data/pipelines/row.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { TaskGroup } from "../../concurrency/task-group.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { Datasets } from "../datasets/datasets.ts";

interface Output {
  readonly name: string;
  readonly partial: boolean;
  onLastRow(): Promise<void>;
}

/** Stores every row as a sample, and the good ones as a dataset. */
export async function writeOutput(
  rows: AsyncIterable<FlowingRow>,
  { name, partial, onLastRow }: Output,
  { run, lanes, datasets }: { run: RunContext; lanes: TaskGroup; datasets: Datasets },
): Promise<Pick<PipelineResult, "dataset" | "counts">> {
  const counts = { written: 0, failed: 0, filtered: 0 };
  const firstReason: Partial<Record<RowStatus, string>> = {};
  let total = 0;

  async function record(flowing: FlowingRow): Promise<PipelineRow[]> {
    const fault = flowing.status === "written" ? outputFault(flowing.values) : undefined;
    const row: FlowingRow = fault ? { ...flowing, status: "failed", step: "output", reason: fault } : flowing;
    const sample = { index: total++, ...row, output_row: row.status === "written" ? counts.written : null };
    counts[row.status]++;
    firstReason[row.status] ??= `The first, at ${row.step}: ${row.reason}`;
    await run.addSample(sample);
    return [sample];
  }

  async function* written(): AsyncGenerator<SourceRow> {
    for await (const { output_row, values } of lanes.flatMap(rows, record)) {
      if (output_row !== null) yield { line: output_row + 1, values };
    }
    // A retried row can displace a later duplicate and all its children, so an earlier pass may have had more rows.
    await run.dropSamples(total);
    await onLastRow();
    if (counts.written > 0) return;
    const fates = `${counts.failed} failed and ${counts.filtered} were filtered`;
    throw new TunesmithError("invalid_data", `No row is left: ${fates}. ${firstReason.failed ?? firstReason.filtered}`);
  }

  const origin = { type: "pipeline", run: run.id, partial } as const;
  const dataset = await datasets.save({ name, origin, rows: written(), by: run.attemptId });
  await run.retract((warning) => /^\d+ of \d+ rows failed/.test(warning));
  if (counts.failed > 0) {
    await run.warn(`${counts.failed} of ${total} rows failed, and were left out. ${firstReason.failed}`);
  }
  return { dataset: pinnedRef(dataset), counts };
}
