import type { PipelineResult } from "../../../domain/data/pipelines/result.ts";
import type { EvalResult, GroupSummary, Outcomes, ScoreSummary } from "../../../domain/runs/results.ts";
import type { Run } from "../../../domain/runs/run.ts";
import { formatCost, formatPercent, scoreFormatFor } from "../../../domain/text/quantities.ts";
import { table } from "../table.ts";
import { analysisRows } from "./analysis-figures.ts";
import { pipelineRows } from "./pipeline-figures.ts";
import { trainingRows } from "./training-figures.ts";

export function formatScore({ mean, ci95, n }: ScoreSummary): string {
  if (mean === null) return "nothing was scored";
  const show = scoreFormatFor([mean]).value;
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
  return [["", `no answer found in ${outcomes.unparsed} of the replies (${formatPercent(outcomes.unparsed_share)})`]];
}

export function formatGroups(column: string, groups: readonly GroupSummary[]): string {
  const rows = groups.map(({ value, scores }) => [value || "(blank)", ...Object.values(scores).map(formatScore)]);
  return table([[column, ...Object.keys(groups[0]?.scores ?? {})], ...rows]);
}
