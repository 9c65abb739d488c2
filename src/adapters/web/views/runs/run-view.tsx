import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { stringify } from "yaml";
import { isFinished, isTrainingRun } from "../../../../domain/runs/kind-names.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { StatusBadge, Timestamp } from "../../ui/labels.tsx";
import { ErrorNotice, ResourceView, Warnings } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { type Tab, Tabs } from "../../ui/tabs.tsx";
import { RunActions } from "./actions.tsx";
import { MetricCharts } from "./charts/metric-charts.tsx";
import { formatDuration, RunProgress } from "./progress.tsx";
import { datasetOf, modelOf, noteOf, resultMetrics } from "./run-summary.ts";
import { Candidates } from "./tabs/candidates.tsx";
import { Checkpoints } from "./tabs/checkpoints.tsx";
import { PipelineRows } from "./tabs/pipeline-rows.tsx";
import { Rollouts } from "./tabs/rollouts.tsx";
import "./runs.css";

const LIVE_POLL_MS = 500;
/** A finished run is still polled, because another client may resume it. */
const IDLE_POLL_MS = 5000;

export function RunView({ id }: { id: string }): VNode {
  const [pollMs, setPollMs] = useState(LIVE_POLL_MS);
  const resource = useResource((api) => api.run(id), [id], { pollMs });
  const { data: run, reload } = resource;
  const wanted = resource.error || (run && isFinished(run.status)) ? IDLE_POLL_MS : LIVE_POLL_MS;
  useEffect(() => setPollMs(wanted), [wanted]);

  return (
    <Page
      title={`Run ${id}`}
      subtitle={run && <RunSubtitle run={run} />}
      actions={run && <RunActions run={run} onChange={reload} />}
    >
      <ResourceView resource={resource}>
        {(run) => (
          <>
            {noteOf(run) && <p class="text run-note">{noteOf(run)}</p>}
            {run.status !== "succeeded" && (!isFinished(run.status) || run.progress.total > 0) && (
              <RunProgress run={run} />
            )}
            <ErrorNotice error={run.error} />
            <Warnings messages={run.warnings} />
            <ResultMetrics run={run} />
            <Tabs tabs={tabsOf(run, pollMs)} />
          </>
        )}
      </ResourceView>
    </Page>
  );
}

function RunSubtitle({ run }: { run: Run }): VNode {
  const { started_at, finished_at } = run;
  const dataset = datasetOf(run);
  return (
    <div class="run-summary">
      <StatusBadge status={run.status} />
      {run.archived && <span class="status">archived</span>}
      <span>{run.kind}</span>
      {modelOf(run) && <span>{modelOf(run)}</span>}
      {dataset && <a href={href(`/datasets/${encodeURIComponent(dataset)}`)}>{dataset.split("@")[0]}</a>}
      <Timestamp at={run.created_at} />
      {started_at && finished_at && (
        <span>ended after {formatDuration((Date.parse(finished_at) - Date.parse(started_at)) / 1000)}</span>
      )}
    </div>
  );
}

function ResultMetrics({ run }: { run: Run }): VNode | null {
  const figures = resultMetrics(run);
  if (figures.length === 0) return null;
  return (
    <dl class="run-figures">
      {figures.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function tabsOf(run: Run, pollMs: number): Tab[] {
  const yaml = (value: unknown): VNode => <pre class="panel">{stringify(value, { lineWidth: 0 })}</pre>;
  const tabs: Record<string, Tab["render"] | false> = {
    Candidates: run.kind === "tune" && (() => <Candidates run={run} pollMs={pollMs} />),
    Charts: isTrainingRun(run) && (() => <MetricCharts ids={[run.id]} pollMs={pollMs} />),
    Checkpoints: isTrainingRun(run) && (() => <Checkpoints run={run} pollMs={pollMs} />),
    Rollouts: (run.kind === "grpo" || run.kind === "distill") && (() => <Rollouts run={run} pollMs={pollMs} />),
    Rows: run.kind === "pipeline" && (() => <PipelineRows run={run} pollMs={pollMs} />),
    Spec: () => yaml(run.spec),
    Result: run.result !== null && (() => yaml(run.result)),
  };
  return Object.entries(tabs).flatMap(([label, render]) => (render ? { id: label.toLowerCase(), label, render } : []));
}
