import { Warnings } from "../../ui/warnings.tsx";
import "./runs.css";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { stringify } from "yaml";
import type { Run } from "../../../../domain/runs/run.ts";
import { isActive } from "../../../client/event-streams.ts";
import { useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { ErrorNotice, Loaded } from "../../ui/loaded.tsx";
import { Moment } from "../../ui/moment.tsx";
import { Page } from "../../ui/page.tsx";
import { Status } from "../../ui/status.tsx";
import { type Tab, Tabs } from "../../ui/tabs.tsx";
import { DemoOutcome } from "../start/demo-outcome.tsx";
import { datasetOf, isTraining, modelOf, noteOf } from "./about-run.ts";
import { RunActions } from "./actions.tsx";
import { Charts } from "./charts/charts.tsx";
import { RunProgress } from "./progress.tsx";
import { resultFigures } from "./result-figures.ts";
import { Checkpoints } from "./tabs/checkpoints.tsx";
import { PipelineRows } from "./tabs/pipeline-rows.tsx";
import { Rollouts } from "./tabs/rollouts.tsx";
import { duration } from "./time-left.ts";

const LIVE_POLL_MS = 500;
/** A finished run may be resumed from elsewhere. */
const IDLE_POLL_MS = 5000;

export function RunView({ id }: { id: string }): VNode {
  const [pollMs, setPollMs] = useState(LIVE_POLL_MS);
  const resource = useResource((api) => api.run(id), [id], { pollMs });
  const { data: run, reload } = resource;
  const wanted = resource.error || (run && !isActive(run)) ? IDLE_POLL_MS : LIVE_POLL_MS;
  useEffect(() => setPollMs(wanted), [wanted]);

  return (
    <Page
      title={`Run ${id}`}
      subtitle={run && <Summary run={run} />}
      actions={run && <RunActions run={run} onChange={reload} />}
    >
      <Loaded resource={resource}>
        {(run) => (
          <>
            {noteOf(run) && <p class="text run-note">{noteOf(run)}</p>}
            {run.status !== "succeeded" && (isActive(run) || run.progress.total > 0) && <RunProgress run={run} />}
            <ErrorNotice error={run.error} />
            <Warnings messages={run.warnings} />
            <Figures run={run} />
            <DemoOutcome id={id} />
            <Tabs tabs={tabsOf(run, pollMs)} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Summary({ run }: { run: Run }): VNode {
  const { started_at, finished_at } = run;
  const dataset = datasetOf(run);
  return (
    <div class="run-summary">
      <Status status={run.status} />
      {run.archived && <span class="status">archived</span>}
      <span>{run.kind}</span>
      {modelOf(run) && <span>{modelOf(run)}</span>}
      {dataset && <a href={href(`/datasets/${encodeURIComponent(dataset)}`)}>{dataset.split("@")[0]}</a>}
      <Moment at={run.created_at} />
      {started_at && finished_at && (
        <span>ended after {duration((Date.parse(finished_at) - Date.parse(started_at)) / 1000)}</span>
      )}
    </div>
  );
}

function Figures({ run }: { run: Run }): VNode | null {
  const figures = resultFigures(run);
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
  const tab = (label: string, shown: boolean, render: Tab["render"]): Tab[] =>
    shown ? [{ id: label.toLowerCase(), label, render }] : [];
  const yaml = (value: unknown): VNode => <pre class="panel">{stringify(value, { lineWidth: 0 })}</pre>;
  return [
    ...tab("Charts", isTraining(run), () => <Charts ids={[run.id]} pollMs={pollMs} />),
    ...tab("Checkpoints", isTraining(run), () => <Checkpoints run={run} pollMs={pollMs} />),
    ...tab("Rollouts", "group_size" in run.spec, () => <Rollouts run={run} pollMs={pollMs} />),
    ...tab("Rows", run.kind === "pipeline", () => <PipelineRows run={run} pollMs={pollMs} />),
    ...tab("Spec", true, () => yaml(run.spec)),
    ...tab("Result", run.result !== null, () => yaml(run.result)),
  ];
}
