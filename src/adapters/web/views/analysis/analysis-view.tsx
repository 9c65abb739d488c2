import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { AnalysisExportFormat } from "../../../../domain/analysis/report.ts";
import { isFinished } from "../../../../domain/runs/kind-names.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { drawOperation, operationTitle, TOKEN_SYMBOLS_NOTE } from "../../../drawing/figures/figure.ts";
import { client, saveFile } from "../../api.ts";
import { useAction, useLiveRun, useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { StatusBadge } from "../../ui/labels.tsx";
import { MarkupView } from "../../ui/markup-view.tsx";
import { EmptyState, ErrorNotice, ResourceView, Warnings } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { RunProgress } from "../runs/progress.tsx";

const POLL_MS = 1500;
const FORMAT_LABELS = { html: "HTML", json: "JSON", safetensors: "tensors" };

export function AnalysisView({ id }: { id: string }): VNode {
  const live = useLiveRun(id);
  if (live.data?.kind === "analysis") return <AnalysisDetails run={live.data} />;
  return (
    <Page title={id}>
      <ResourceView resource={live}>
        {(run) => (
          <EmptyState>
            This run is not an analysis. <a href={href(`/runs/${run.id}`)}>Open it among the runs</a>.
          </EmptyState>
        )}
      </ResourceView>
    </Page>
  );
}

function AnalysisDetails({ run }: { run: Run<"analysis"> }): VNode {
  const { id, status } = run;
  const { model, dataset, ops } = run.spec;
  const working = !isFinished(run.status);
  const finished = useResource((api) => api.operations(id).page({ limit: ops.length }), [id], {
    pollMs: working ? POLL_MS : undefined,
  });
  const operations = finished.data?.data ?? [];
  const hasTensors = operations.some(({ tensors }) => Object.keys(tensors).length > 0);
  const formats: AnalysisExportFormat[] = hasTensors ? ["html", "json", "safetensors"] : ["html", "json"];
  const save = useAction((format: AnalysisExportFormat) =>
    saveFile(`${id}.${format}`, client().exportAnalysis(id, format)),
  );
  const tabs = operations.map(({ name }) => ({
    id: name,
    label: operationTitle(name),
    render: () => (
      <>
        <h2 class="visually-hidden">{operationTitle(name)}</h2>
        <OperationFigures run={id} name={name} />
        <small>{TOKEN_SYMBOLS_NOTE}</small>
      </>
    ),
  }));

  return (
    <Page
      title={`Inside ${model}`}
      subtitle={
        <>
          <StatusBadge status={status} /> Run <a href={href(`/runs/${id}`)}>{id}</a>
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
      <ResourceView resource={finished}>
        {() =>
          tabs.length > 0 ? (
            <Tabs tabs={tabs} param="op" />
          ) : (
            <EmptyState>
              {working ? "Figures appear here as each operation finishes." : "No operation finished."}
            </EmptyState>
          )
        }
      </ResourceView>
    </Page>
  );
}

function OperationFigures({ run, name }: { run: string; name: string }): VNode {
  const resource = useResource((api) => api.operation(run, name), [run, name]);
  // The markup is memoized, because the view renders on each progress event and a heatmap has thousands of cells.
  const markup = useMemo(() => resource.data && drawOperation(resource.data), [resource.data]);
  const save = useAction((file: string) => saveFile(file, client().operationFile(run, name, file)));
  return (
    <ResourceView resource={resource}>
      {({ files }) => (
        <>
          {markup && <MarkupView markup={markup} />}
          <div class="actions">
            {files.map((file) => (
              <button key={file} type="button" onClick={() => save.run(file)}>
                Download {file}
              </button>
            ))}
          </div>
          <ErrorNotice error={save.error} />
        </>
      )}
    </ResourceView>
  );
}
