import type { VNode } from "preact";
import { isFinished, isTrainingRun, KIND_NAMES, RUN_STATUSES } from "../../../../domain/runs/kind-names.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import type { RunListFilter } from "../../../client/topics/runs.ts";
import { useResource } from "../../hooks.ts";
import { href, useQuery, useRoute } from "../../router.ts";
import { FilterSelect } from "../../ui/forms.tsx";
import { StatusBadge, Timestamp } from "../../ui/labels.tsx";
import { ResourceView } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedTable } from "../../ui/paged-list.tsx";
import type { TableColumn } from "../../ui/table.tsx";
import { Welcome } from "../welcome/welcome.tsx";
import { MetricCharts } from "./charts/metric-charts.tsx";
import { RunProgress } from "./progress.tsx";
import { datasetOf, modelOf, noteOf, resultMetrics, resultsPath } from "./run-summary.ts";
import "./runs.css";

const POLL_MS = 1000;

export function RunList(): VNode {
  const newest = useResource((api) => api.runs({ archived: "all" }).page({ limit: 1 }), [], { pollMs: 5 * POLL_MS });
  return <ResourceView resource={newest}>{({ data }) => (data.length > 0 ? <Runs /> : <Welcome />)}</ResourceView>;
}

function Runs(): VNode {
  const { kind, status, archived } = useRoute().query;
  const [selection, setSelection] = useQuery("runs");
  const charted = [...new Set(selection.split(",").filter(Boolean))];
  const toggle = (id: string): void =>
    setSelection((charted.includes(id) ? charted.filter((each) => each !== id) : [...charted, id]).join());
  const tick = (run: Run): VNode | false =>
    isTrainingRun(run) && (
      <input
        type="checkbox"
        aria-label={`Chart ${run.id}`}
        checked={charted.includes(run.id)}
        onChange={() => toggle(run.id)}
      />
    );

  return (
    <Page
      title="Runs"
      subtitle="Tick training runs to overlay their curves."
      actions={
        <a class="button primary" href={href("/new")}>
          New run
        </a>
      }
    >
      {charted.length > 0 && (
        <section aria-label="Curves of the ticked runs">
          <div class="actions charted">
            {charted.map((id) => (
              <button key={id} type="button" aria-label={`Remove ${id} from the charts`} onClick={() => toggle(id)}>
                {id} ×
              </button>
            ))}
          </div>
          <MetricCharts ids={charted} pollMs={POLL_MS} />
        </section>
      )}
      <div class="toolbar">
        <FilterSelect label="Kind" param="kind" options={KIND_NAMES} />
        <FilterSelect label="Status" param="status" options={RUN_STATUSES} />
        <FilterSelect label="Archived" param="archived" unset="Hidden" options={ARCHIVED} />
      </div>
      <div class="run-list">
        <PagedTable<Run>
          load={(api, page) => api.runs({ kind, status, archived } as RunListFilter).page(page)}
          deps={[kind, status, archived]}
          label="Runs"
          columns={[{ header: "Chart", cell: tick }, ...COLUMNS]}
          rowKey={({ id }) => id}
          pollMs={POLL_MS}
          empty="No run matches these filters."
        />
      </div>
    </Page>
  );
}

const ARCHIVED = Object.entries({ all: "Shown", true: "Only" });

const COLUMNS: readonly TableColumn<Run>[] = [
  {
    header: "Run",
    cell: (run) => (
      <>
        <a href={href(`/runs/${run.id}`)}>{run.id}</a>{" "}
        <small>{run.archived ? `${run.kind}, archived` : run.kind}</small>
      </>
    ),
  },
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { header: "Result", cell: (run) => <ResultCell run={run} /> },
  {
    header: "Model and data",
    cell: (run) => (
      <>
        {modelOf(run)} <small>{datasetOf(run)?.split("@")[0]}</small>
        {noteOf(run) && <small class="clamped">{noteOf(run)}</small>}
      </>
    ),
  },
  { header: "Created", cell: ({ created_at }) => <Timestamp at={created_at} /> },
];

function ResultCell({ run }: { run: Run }): VNode | null {
  if (run.status === "running") return <RunProgress run={run} />;
  if (run.error) return <small class="clamped bad">{run.error.message}</small>;
  const results = isFinished(run.status) && resultsPath(run);
  const words = resultMetrics(run)[0]?.join(" ");
  return results ? <a href={href(results)}>{words ?? "Results"}</a> : <span>{words}</span>;
}
