import { formatCost, percent } from "../../domain/figures.ts";
import type { PipelineResult } from "../../domain/pipelines/result.ts";
import type { EvalResult, GroupSummary, Outcomes, ScoreSummary } from "../../domain/runs/results.ts";
import type { Run } from "../../domain/runs/run.ts";
import { analysisRows } from "./runs/analysis-figures.ts";
import { pipelineRows } from "./runs/pipeline-figures.ts";
import { trainingRows } from "./runs/training-figures.ts";

const MAX_CELL = 60;

/** Aligned columns. A cell stays on one line, and a long one is cut. */
export function table(rows: readonly (readonly unknown[])[]): string {
  const cells = rows.map((row) => row.map(cell));
  const widths = (cells[0] ?? []).map((_, i) => cells.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), 0));
  return cells
    .map((row) =>
      row
        .map((text, i) => text.padEnd(widths[i] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** With a last column of descriptions, added after the table is laid out, since it would cut them short. */
export function describedTable(rows: readonly (readonly unknown[])[], descriptions: readonly string[]): string {
  const lines = table(rows).split("\n");
  const width = Math.max(...lines.map((line) => line.length));
  const notes = ["DESCRIPTION", ...descriptions];
  return lines.map((line, i) => `${line.padEnd(width)}  ${notes[i]?.replace(/\s+/g, " ")}`.trimEnd()).join("\n");
}

function cell(value: unknown): string {
  const text = String(value ?? "-").replace(/\s+/g, " ");
  return text.length > MAX_CELL ? `${text.slice(0, MAX_CELL - 3)}...` : text;
}

export function formatScore({ mean, ci95, n }: ScoreSummary): string {
  if (mean === null) return "nothing was scored";
  // A log-probability is not a share.
  const show = mean < 0 ? (nats: number): string => nats.toFixed(3) : percent;
  const interval = ci95 === null ? "" : `95% CI ${show(ci95[0])} to ${show(ci95[1])}, `;
  return `${show(mean)} (${interval}n = ${n})`;
}

/** Empty until the run has a result. */
export function formatResult({ id, kind, result }: Run): string {
  if (result === null) return "";
  if (kind === "analysis") return table(analysisRows(result));
  if (kind === "pipeline") return table(pipelineRows(id, result as PipelineResult));
  return kind === "eval" ? formatEval(result as EvalResult) : table(trainingRows(kind, result));
}

function formatEval({ scores, counts, outcomes, groups = {}, usage }: EvalResult): string {
  const tally = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
  const rows = Object.entries(scores).flatMap(([name, score]) => [
    [name, formatScore(score)],
    ...unparsedRow(outcomes?.[name]),
  ]);
  const cached = usage.cached > 0 ? `, with ${usage.cached} replies from the cache` : "";
  const cost = usage.cost === 0 && !cached ? [] : [["cost", formatCost(usage.cost) + cached]];
  const breakdowns = Object.entries(groups).map(([column, values]) => formatGroups(column, values));
  return [table([...rows, ["samples", tally.join(", ")], ...cost]), ...breakdowns].join("\n\n");
}

function unparsedRow(outcomes: Outcomes | undefined): string[][] {
  if (!outcomes?.unparsed) return [];
  return [["", `no answer found in ${outcomes.unparsed} of the replies (${percent(outcomes.unparsed_share)})`]];
}

export function formatGroups(column: string, groups: readonly GroupSummary[]): string {
  const rows = groups.map(({ value, scores }) => [value || "(blank)", ...Object.values(scores).map(formatScore)]);
  return table([[column, ...Object.keys(groups[0]?.scores ?? {})], ...rows]);
}
