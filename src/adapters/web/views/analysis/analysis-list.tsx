import type { RunSpec } from "../../../../domain/runs/spec-schemas.ts";
import "./analysis.css";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ModelInfo } from "../../../../domain/models/model-info.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { operationTitle } from "../../../drawing/figures/figure.ts";
import { client } from "../../api.ts";
import { useFormAction, useResource } from "../../hooks.ts";
import { href, navigate, useQuery } from "../../router.ts";
import { Field, SelectField } from "../../ui/forms.tsx";
import { StatusBadge, Timestamp } from "../../ui/labels.tsx";
import { ErrorNotice, ResourceView } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedTable } from "../../ui/paged-list.tsx";
import type { TableColumn } from "../../ui/table.tsx";

const POLL_MS = 2000;

const COLUMNS: readonly TableColumn<Run<"analysis">>[] = [
  { header: "Run", cell: ({ id }) => <a href={href(`/analysis/${id}`)}>{id}</a> },
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { header: "Model", cell: ({ spec }) => spec.model },
  {
    header: "Operations",
    cell: ({ spec }) =>
      spec.ops.map((op) => operationTitle(typeof op === "string" ? op : (op.name ?? op.type))).join(", "),
  },
  { header: "Started", cell: ({ created_at }) => <Timestamp at={created_at} /> },
];

export function AnalysisList(): VNode {
  return (
    <Page title="Analysis" subtitle="Look inside a model that runs on this machine.">
      <DiffForm />
      <div class="analysis-list">
        <PagedTable
          load={(api, page) => api.runs({ kind: "analysis" }).page(page)}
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

function DiffForm(): VNode {
  return (
    <section class="panel diff-form">
      <h2>See what a fine-tune changed</h2>
      <ResourceView resource={useResource((api) => api.models(), [])}>
        {(models) => <DiffFields checkpoints={models.filter(({ created }) => created > 0)} />}
      </ResourceView>
    </section>
  );
}

const idsOf = (models: readonly ModelInfo[]): string[] => models.map(({ id }) => id);

function DiffFields({ checkpoints }: { checkpoints: readonly ModelInfo[] }): VNode {
  const [model, setModel] = useQuery("model");
  const [base, setBase] = useQuery("base");
  const [limit, setLimit] = useState("32");
  const newestFirst = [...checkpoints].sort((a, b) => b.created - a.created || b.id.localeCompare(a.id));
  const tuned = newestFirst.find(({ id }) => id === model) ?? newestFirst[0];
  // Only models with the same base can be compared.
  const siblings = newestFirst.filter((other) => other !== tuned && other.source === tuned?.source);
  const before = siblings.find(({ id }) => id === base)?.id ?? tuned?.source;

  const { submit, busy, error } = useFormAction(async () => {
    const spec = { kind: "analysis", model: tuned?.id, limit: Number(limit), ops: [{ type: "diff", base: before }] };
    navigate(`/analysis/${(await client().startRun(spec as RunSpec)).id}`);
  });

  if (!tuned) {
    return (
      <p class="muted">
        A diff compares a checkpoint with its base. <a href={href("/new", { kind: "sft" })}>Train a model</a> first.
      </p>
    );
  }
  return (
    <form onSubmit={submit}>
      <p class="muted">Both models read a sample of the tuned model's training rows.</p>
      <div class="toolbar">
        <SelectField label="Tuned model" value={tuned.id} options={idsOf(newestFirst)} onChange={setModel} />
        <SelectField
          label="Compared with"
          value={before}
          options={[tuned.source, ...idsOf(siblings)]}
          onChange={setBase}
        />
        <Field label="Rows">
          <input
            type="number"
            required
            min={1}
            value={limit}
            onInput={(event) => setLimit(event.currentTarget.value)}
          />
        </Field>
        <button type="submit" class="primary" aria-disabled={busy}>
          Start the diff
        </button>
      </div>
      <ErrorNotice error={error} />
    </form>
  );
}
