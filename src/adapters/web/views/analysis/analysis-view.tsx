import type { VNode } from "preact";
import type { AnalysisSpec } from "../../../../domain/analysis/analysis-spec.ts";
import type { AnalysisFormat } from "../../../../domain/analysis/report.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { isActive } from "../../../client/event-streams.ts";
import { operationTitle, READING_NOTE } from "../../../drawing/figures/operation.ts";
import { client, saveFile } from "../../api.ts";
import { useAction, useLiveRun, useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { Empty, ErrorNotice, Loaded } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { Status } from "../../ui/status.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { Warnings } from "../../ui/warnings.tsx";
import { RunProgress } from "../runs/progress.tsx";
import { Operation } from "./operation.tsx";

const POLL_MS = 1500;
const FORMAT_LABELS = { html: "HTML", json: "JSON", safetensors: "tensors" };

export function AnalysisView({ id }: { id: string }): VNode {
  const live = useLiveRun(id);
  if (live.data?.kind === "analysis") return <Analysis run={live.data} />;
  return (
    <Page title={id}>
      <Loaded resource={live}>
        {(run) => (
          <Empty>
            This run is not an analysis. <a href={href(`/runs/${run.id}`)}>Open it among the runs</a>.
          </Empty>
        )}
      </Loaded>
    </Page>
  );
}

function Analysis({ run }: { run: Run }): VNode {
  const { id, status } = run;
  const { model, dataset, ops } = run.spec as AnalysisSpec;
  const working = isActive(run);
  const finished = useResource((api) => api.operations(id).page({ limit: ops.length }), [id], {
    pollMs: working ? POLL_MS : undefined,
  });
  const operations = finished.data?.data ?? [];
  const hasTensors = operations.some(({ tensors }) => Object.keys(tensors).length > 0);
  const formats: AnalysisFormat[] = hasTensors ? ["html", "json", "safetensors"] : ["html", "json"];
  const save = useAction((format: AnalysisFormat) => saveFile(`${id}.${format}`, client().exportAnalysis(id, format)));
  const tabs = operations.map(({ name }) => ({
    id: name,
    label: operationTitle(name),
    render: () => (
      <>
        <h2 class="visually-hidden">{operationTitle(name)}</h2>
        <Operation run={id} name={name} />
        <small>{READING_NOTE}</small>
      </>
    ),
  }));

  return (
    <Page
      title={`Inside ${model}`}
      subtitle={
        <>
          <Status status={status} /> Run <a href={href(`/runs/${id}`)}>{id}</a>
          {dataset && ` · ${dataset}`}
        </>
      }
      actions={
        operations.length > 0 &&
        formats.map((format) => (
          <button key={format} type="button" onClick={() => save.run(format)}>
            Export {FORMAT_LABELS[format]}
          </button>
        ))
      }
    >
      {working && <RunProgress run={run} />}
      <ErrorNotice error={run.error} />
      <ErrorNotice error={save.error} />
      <Warnings messages={run.warnings} />
      <Loaded resource={finished}>
        {() =>
          tabs.length > 0 ? (
            <Tabs tabs={tabs} param="op" />
          ) : (
            <Empty>{working ? "Figures appear here as each operation finishes." : "No operation finished."}</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
