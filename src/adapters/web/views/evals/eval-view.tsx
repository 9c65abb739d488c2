import type { VNode } from "preact";
import { isFinished } from "../../../../domain/runs/kind-names.ts";
import type { EvalResult, GroupSummary } from "../../../../domain/runs/results.ts";
import { html } from "../../../drawing/markup.ts";
import { breakdowns, INTERVAL_NOTE, scoreCharts, usageTable } from "../../../scorecards/scores.ts";
import { useLiveRun, useResource } from "../../hooks.ts";
import { href, useQuery } from "../../router.ts";
import { SelectField } from "../../ui/forms.tsx";
import { StatusBadge } from "../../ui/labels.tsx";
import { MarkupView } from "../../ui/markup-view.tsx";
import { EmptyState, ErrorNotice, ResourceView, Warnings } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { type Tab, Tabs } from "../../ui/tabs.tsx";
import { RunProgress } from "../runs/progress.tsx";
import { ExportButtons } from "./controls.tsx";
import { type EvalRun, taskName } from "./eval-runs.ts";
import { Samples } from "./samples.tsx";

export function EvalView({ id }: { id: string }): VNode {
  const resource = useLiveRun(id);
  const run = resource.data;
  if (run?.kind === "eval") return <EvalDetails run={run} />;
  return (
    <Page title={`Eval ${id}`}>
      <ResourceView resource={resource}>
        {() => (
          <EmptyState>
            {id} is not an eval. <a href={href(`/runs/${id}`)}>Open it as a run</a>.
          </EmptyState>
        )}
      </ResourceView>
    </Page>
  );
}

function EvalDetails({ run }: { run: EvalRun }): VNode {
  const { id, spec, status, result } = run;
  const live = !isFinished(run.status);
  const tabs: Tab[] = [{ id: "samples", label: "Samples", render: () => <Samples run={run} /> }];
  if (result) tabs.push({ id: "breakdown", label: "Breakdown", render: () => <Breakdown run={run} result={result} /> });

  const subtitle = (
    <>
      <StatusBadge status={status} /> {id} ·{" "}
      <a href={href(`/datasets/${encodeURIComponent(spec.dataset)}`)}>{spec.dataset}</a>
      {run.note && <div class="text">{run.note}</div>}
    </>
  );
  const actions = (
    <>
      <a class="button" href={href(`/runs/${id}`)}>
        {live ? "Cancel, note and spec" : result ? "Note and spec" : "Resume, note and spec"}
      </a>
      <a class="button" href={href("/compare", { candidate: id })}>
        Compare with…
      </a>
    </>
  );
  return (
    <Page title={`${spec.model} on ${taskName(spec)}`} subtitle={subtitle} actions={actions}>
      <ErrorNotice error={run.error} />
      <Warnings messages={run.warnings} />
      {live && <RunProgress run={run} />}
      {result ? (
        <section class="panel task">
          <h2>Scores</h2>
          <MarkupView
            markup={html`${scoreCharts(result)}${usageTable([{ model: spec.model, result }])}${INTERVAL_NOTE}`}
          />
        </section>
      ) : (
        <p class="muted">Scores come when the run has taken every sample. Those saved so far are below.</p>
      )}
      {!live && (
        <ExportButtons
          name={id}
          formats={["html", "markdown", "csv", "jsonl", "junit"]}
          load={(api, format) => api.exportEval(id, format)}
        />
      )}
      <h2 class="visually-hidden">In detail</h2>
      <Tabs tabs={tabs} />
    </Page>
  );
}

/** Shows scores grouped by a column. The result holds the spec's `group_by` columns, and others are requested. */
function Breakdown({ run: { id, spec }, result }: { run: EvalRun; result: EvalResult }): VNode {
  const [by, setBy] = useQuery("by", spec.group_by[0]);
  const dataset = useResource((api) => api.dataset(spec.dataset), [spec.dataset]);
  const columns = [...new Set([...spec.group_by, ...(dataset.data?.columns ?? [])])];
  const stored = result.groups?.[by];
  const asked = useResource(by && !stored ? (api) => api.breakdown(id, by) : undefined, [id, by]);
  const draw = (groups: GroupSummary[]): VNode => {
    const entry = { model: "Score", result: { ...result, groups: { [by]: groups } } };
    return <MarkupView markup={html`${breakdowns([entry], Infinity)}`} />;
  };
  return (
    <>
      <div class="toolbar">
        <SelectField label="Column" value={by} options={columns} unset={by ? "" : "Choose a column"} onChange={setBy} />
      </div>
      {!by && <EmptyState>Choose a column to see the score for each of its values.</EmptyState>}
      {by && (stored ? draw(stored) : <ResourceView resource={asked}>{draw}</ResourceView>)}
    </>
  );
}
