import "./analysis.css";
import type { VNode } from "preact";
import type { AnalysisSpec } from "../../../../domain/analysis/analysis-spec.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { operationTitle } from "../../../drawing/figures/operation.ts";
import { href } from "../../router.ts";
import { Moment } from "../../ui/moment.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedTable } from "../../ui/paged.tsx";
import { Status } from "../../ui/status.tsx";
import type { Column } from "../../ui/table.tsx";
import { DiffForm } from "./diff-form.tsx";

type Analysis = Run & { readonly spec: AnalysisSpec };

const POLL_MS = 2000;

const COLUMNS: readonly Column<Analysis>[] = [
  { header: "Run", cell: ({ id }) => <a href={href(`/analysis/${id}`)}>{id}</a> },
  { header: "Status", cell: ({ status }) => <Status status={status} /> },
  { header: "Model", cell: ({ spec }) => spec.model },
  {
    header: "Operations",
    cell: ({ spec }) =>
      spec.ops.map((op) => operationTitle(typeof op === "string" ? op : (op.name ?? op.type))).join(", "),
  },
  { header: "Started", cell: ({ created_at }) => <Moment at={created_at} /> },
];

export function AnalysisList(): VNode {
  return (
    <Page title="Analysis" subtitle="Look inside a model that runs on this machine.">
      <DiffForm />
      <div class="analysis-list">
        <PagedTable<Analysis>
          load={(api, page) => api.runs<Analysis>({ kind: "analysis" }).page(page)}
          deps={[]}
          label="Analyses"
          columns={COLUMNS}
          rowKey={({ id }) => id}
          pollMs={POLL_MS}
          empty="No analyses yet."
        />
      </div>
      <p class="muted">
        Attention, attribution, patching and the other operations start from{" "}
        <a href={href("/new", { kind: "analysis" })}>a new run</a>.
      </p>
    </Page>
  );
}
