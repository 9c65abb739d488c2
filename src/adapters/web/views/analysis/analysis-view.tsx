import type { VNode } from "preact";
import type { AnalysisSpec } from "../../../../domain/analysis/analysis-spec.ts";
import type { StoredOperation } from "../../../../domain/analysis/report.ts";
import type { Page as PageOf } from "../../../../domain/page.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { operationTitle, READING_NOTE } from "../../../drawing/figures/operation.ts";
import { download } from "../../api.ts";
import { useAction } from "../../hooks/use-action.ts";
import { useResource } from "../../hooks/use-resource.ts";
import { useRunEvents } from "../../hooks/use-run-events.ts";
import { isLive } from "../../live.ts";
import { href } from "../../router.ts";
import { Empty, ErrorNotice, Loaded } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { Status } from "../../ui/status.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { Warnings } from "../../ui/warnings.tsx";
import { RunProgress } from "../runs/progress.tsx";
import { Operation } from "./operation.tsx";

const POLL_MS = 1500;

export function AnalysisView({ id }: { id: string }): VNode {
  const live = useRunEvents(id);
  if (live.data?.run.kind === "analysis") return <Analysis run={live.data.run} />;
  return (
    <Page title={id}>
      <Loaded resource={live}>
        {({ run }) => (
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
  const working = isLive(run);
  const finished = useResource<PageOf<Omit<StoredOperation, "data" | "figures">>>(
    `/v1/runs/${id}/operations?limit=${ops.length}`,
    { pollMs: working ? POLL_MS : undefined },
  );
  const operations = finished.data?.data ?? [];
  const hasTensors = operations.some(({ tensors }) => Object.keys(tensors).length > 0);
  const formats = { html: "HTML", json: "JSON", ...(hasTensors && { safetensors: "tensors" }) };
  const save = useAction((format: string) => download(`/v1/runs/${id}/export?format=${format}`, `${id}.${format}`));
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
        Object.entries(formats).map(([format, label]) => (
          <button key={format} type="button" onClick={() => save.run(format)}>
            Export {label}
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
