import type { RowValues } from "../../data/datasets/row.ts";
import type { EvalResult } from "../../runs/results.ts";
import { scorerName } from "../../scoring/scorers/scorers.ts";
import { markdownRow, markdownTable, markdownText } from "../../text/markdown.ts";
import { formatInterval, scoreFormatFor } from "../../text/quantities.ts";
import type { EvalSpec } from "../eval-spec.ts";
import type { EvalSample } from "../sample.ts";
import { type EvalReport, questionOf, shownReply, shownTargets, titleOf } from "./eval-report.ts";

export async function* evalMarkdown(report: EvalReport): AsyncGenerator<string> {
  const { run, spec, samples } = report;
  yield `# ${markdownText(titleOf(report))}\n\n`;
  yield run.result ? summary(run.result) : `The run is ${run.status}. These are its samples so far.\n`;
  for (const warning of run.warnings) yield `\n> **Warning:** ${markdownText(warning)}\n`;

  const names = spec.scorers.map(scorerName);
  yield `\n## Samples\n\n${markdownTable([["Row", "Question", "Target", "Reply", ...names]])}`;
  for await (const sample of samples()) {
    const scores = names.map((name) => {
      const value = sample.scores[name]?.value ?? null;
      return value === null ? (sample.error === null ? "unscored" : "failed") : String(Number(value.toFixed(3)));
    });
    const reply = shownReply(sample) ?? sample.error ?? "";
    yield markdownRow([String(sample.row_id), questionOf(sample), shownTargets(sample).join("\n"), reply, ...scores]);
  }
}

function summary({ scores, counts }: EvalResult): string {
  const rows = Object.entries(scores).map(([name, { mean, ci95, n }]) => {
    const unit = scoreFormatFor([mean]);
    return [name, mean === null ? "-" : unit.value(mean), formatInterval(ci95, unit.value) || "-", String(n)];
  });
  const tally = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
  return `${markdownTable([["Score", "Mean", "95% CI", "n"], ...rows])}\nSamples: ${tally.join(", ")}.\n`;
}

type SampleColumns = Readonly<Record<string, (sample: EvalSample) => unknown>>;

/** The columns of a spreadsheet with one row for each sample. The most useful columns come first. */
export function sampleColumns({ scorers, group_by }: EvalSpec): SampleColumns {
  const columns: Record<string, SampleColumns[string]> = {
    row_id: (sample) => sample.row_id,
    repeat: (sample) => sample.repeat,
    status: (sample) => sample.status,
    question: questionOf,
    target: (sample) => (sample.target_calls ? shownTargets(sample).join("\n") : sample.target),
    output: shownReply,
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
