import type { PipelineResult } from "../../../domain/data/pipelines/result.ts";
import { formatCost } from "../../../domain/text/quantities.ts";

export function pipelineRows(id: string, { dataset, counts, partial, usage, estimate }: PipelineResult): string[][] {
  const tally = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
  const rows = [
    ["dataset", dataset],
    ["rows", tally.join(", ") + (partial ? " (a trial, so partial)" : "")],
    ["calls", usage.reused > 0 ? `${usage.calls}, with ${usage.reused} from earlier runs` : String(usage.calls)],
    usage.cost !== 0 && ["cost", formatCost(usage.cost)],
    estimate && ["in full", `about ${estimate.written} rows from ${estimate.calls} calls`],
    estimate && estimate.cost !== 0 && ["full cost", formatCost(estimate.cost)],
    counts.failed > 0 && ["see why", `tunesmith pipeline rows ${id} --failed`],
  ];
  return rows.filter((row) => Array.isArray(row));
}
