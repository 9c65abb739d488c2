import type { VNode } from "preact";
import type { Run } from "../../../../../domain/runs/run.ts";
import { formatInterval, formatLatency, formatPercent } from "../../../../../domain/text/quantities.ts";
import type { Trial } from "../../../../../domain/tuning/trial.ts";
import { PagedTable } from "../../../ui/paged-list.tsx";
import type { TableColumn } from "../../../ui/table.tsx";
import { formatDuration } from "../progress.tsx";

/** A tune run's conclusion, and each round of each candidate as it ends. */
export function Candidates({ run, pollMs }: { run: Run<"tune">; pollMs: number }): VNode {
  return (
    <>
      {run.result && <p class="text">{run.result.conclusion.join(" ")}</p>}
      <PagedTable
        load={(api, page) => api.samples<Trial>(run.id).page(page)}
        deps={[run.id]}
        label="Candidates"
        columns={COLUMNS}
        rowKey={({ index }) => index}
        pollMs={pollMs}
        empty="No candidate has been scored yet."
      />
    </>
  );
}

const COLUMNS: readonly TableColumn<Trial>[] = [
  { header: "Candidate", cell: ({ candidate }) => candidate },
  { header: "Method", cell: ({ method }) => method },
  { header: "Validation score", cell: validationOf },
  { header: "Time", cell: ({ seconds }) => formatDuration(seconds) },
  { header: "Latency", cell: (trial) => (trial.skipped === undefined ? formatLatency(trial.speed.latency_ms) : "") },
];

function validationOf(trial: Trial): string {
  if (trial.skipped !== undefined) return `Skipped: ${trial.skipped}`;
  if (trial.refitted) return "Fitted again, with the validation rows";
  const { mean, ci95 } = trial.validation;
  return `${formatPercent(mean ?? 0)}${ci95 ? ` (${formatInterval(ci95, formatPercent)})` : ""}`;
}
