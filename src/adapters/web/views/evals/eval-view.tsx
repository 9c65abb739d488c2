import type { VNode } from "preact";
import { isActive } from "../../../client/event-streams.ts";
import { html } from "../../../drawing/markup.ts";
import { INTERVAL_NOTE, scoreCharts, usageTable } from "../../../scorecards/scores.ts";
import { useLiveRun } from "../../hooks.ts";
import { href } from "../../router.ts";
import { Drawn } from "../../ui/drawn.tsx";
import { Empty, ErrorNotice, Loaded } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { Status } from "../../ui/status.tsx";
import { type Tab, Tabs } from "../../ui/tabs.tsx";
import { Warnings } from "../../ui/warnings.tsx";
import { RunProgress } from "../runs/progress.tsx";
import { Breakdown } from "./breakdown.tsx";
import { type EvalRun, taskName } from "./eval-runs.ts";
import { Exports } from "./parts.tsx";
import { Samples } from "./samples.tsx";

export function EvalView({ id }: { id: string }): VNode {
  const resource = useLiveRun(id);
  const run = resource.data;
  if (run?.kind === "eval") return <Eval run={run as EvalRun} />;
  return (
    <Page title={`Eval ${id}`}>
      <Loaded resource={resource}>
        {() => (
          <Empty>
            {id} is not an eval. <a href={href(`/runs/${id}`)}>Open it as a run</a>.
          </Empty>
        )}
      </Loaded>
    </Page>
  );
}

function Eval({ run }: { run: EvalRun }): VNode {
  const { id, spec, status, result } = run;
  const live = isActive(run);
  const tabs: Tab[] = [{ id: "samples", label: "Samples", render: () => <Samples run={run} /> }];
  if (result) tabs.push({ id: "breakdown", label: "Breakdown", render: () => <Breakdown run={run} result={result} /> });

  const subtitle = (
    <>
      <Status status={status} /> {id} ·{" "}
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
          <Drawn markup={html`${scoreCharts(result)}${usageTable([{ model: spec.model, result }])}${INTERVAL_NOTE}`} />
        </section>
      ) : (
        <p class="muted">Scores come when the run has taken every sample. Those saved so far are below.</p>
      )}
      {!live && (
        <Exports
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
