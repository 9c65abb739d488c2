import type { RowValues } from "../../data/datasets/row.ts";
import { scorerName } from "../../scoring/scorers/scorers.ts";
import type { EvalSpec } from "../eval-spec.ts";
import type { EvalSample } from "../sample.ts";
import { questionOf } from "./eval-report.ts";

type SampleColumns = Readonly<Record<string, (sample: EvalSample) => unknown>>;

/** The columns of a spreadsheet with one row for each sample. The most useful columns come first. */
export function sampleColumns({ scorers, group_by }: EvalSpec): SampleColumns {
  const columns: Record<string, SampleColumns[string]> = {
    row_id: (sample) => sample.row_id,
    repeat: (sample) => sample.repeat,
    status: (sample) => sample.status,
    question: questionOf,
    target: (sample) => sample.target,
    output: (sample) => sample.output,
  };
  for (const name of scorers.map(scorerName)) {
    for (const field of ["value", "extracted", "reason"] as const) {
      columns[`${name}.${field}`] = ({ scores }) => scores[name]?.[field];
    }
  }
  for (const column of group_by) columns[`group:${column}`] = ({ groups }) => groups?.[column];
  return {
    ...columns,
    reasoning: (sample) => sample.reasoning,
    truncated: (sample) => sample.truncated,
    error: (sample) => sample.error,
    input_tokens: (sample) => sample.usage?.input_tokens,
    output_tokens: (sample) => sample.usage?.output_tokens,
    cost: (sample) => sample.cost,
    latency_ms: (sample) => sample.latency_ms,
  };
}

export async function* flatSamples(
  samples: AsyncIterable<EvalSample>,
  columns: SampleColumns,
): AsyncGenerator<RowValues> {
  const cells = Object.entries(columns);
  for await (const sample of samples) yield Object.fromEntries(cells.map(([name, of]) => [name, of(sample) ?? null]));
}
