import "./datasets.css";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { formatCount } from "../../../../domain/text/quantities.ts";
import { client } from "../../api.ts";
import { useResource } from "../../hooks.ts";
import { href, navigate, useRoute } from "../../router.ts";
import { FormDialog } from "../../ui/forms.tsx";
import { ResourceView, Warnings } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { ColumnMappingFields, columnsOf } from "./controls.tsx";
import { refOf } from "./dataset-names.ts";
import { Lineage, OriginLabel } from "./lineage.tsx";
import { Provenance } from "./provenance.tsx";
import { DatasetReport } from "./report.tsx";
import { Rows } from "./rows.tsx";
import { TrainedTokens } from "./tokens.tsx";

export function DatasetView({ dataset: ref }: { dataset: string }): VNode {
  const resource = useResource((api) => api.dataset(ref), [ref]);
  if (resource.data) return <DatasetDetails dataset={resource.data} />;
  return (
    <Page title={ref}>
      <ResourceView resource={resource}>{() => null}</ResourceView>
    </Page>
  );
}

function DatasetDetails({ dataset }: { dataset: Dataset }): VNode {
  const { query } = useRoute();
  const columns = columnsOf(dataset, query);
  const start = (kind: string): string =>
    href("/new", { kind, dataset: refOf(dataset), ...columns, model: query.model });
  const provenance = { id: "provenance", label: "Provenance", render: () => <Provenance dataset={dataset} /> };

  return (
    <Page
      title={dataset.name}
      subtitle={
        <>
          {formatCount(dataset.rows)} {dataset.rows === 1 ? "row" : "rows"} · version <code>{dataset.version}</code> ·{" "}
          <OriginLabel origin={dataset.origin} />
        </>
      }
      actions={
        <>
          <a class="button primary" href={start("sft")}>
            Train on it
          </a>
          <a class="button" href={start("eval")}>
            Evaluate on it
          </a>
          <DeleteButton dataset={dataset} />
        </>
      }
    >
      <Warnings messages={dataset.warnings} />
      <ColumnMappingFields dataset={dataset} columns={columns} />
      <Tabs
        tabs={[
          { id: "rows", label: "Rows", render: () => <Rows dataset={dataset} /> },
          { id: "report", label: "Report", render: () => <DatasetReport dataset={dataset} columns={columns} /> },
          { id: "tokens", label: "Tokens", render: () => <TrainedTokens dataset={dataset} columns={columns} /> },
          ...(dataset.origin.type === "pipeline" ? [provenance] : []),
          { id: "lineage", label: "Lineage", render: () => <Lineage dataset={dataset} /> },
        ]}
      />
    </Page>
  );
}

function DeleteButton({ dataset }: { dataset: Dataset }): VNode {
  const [asking, setAsking] = useState(false);
  const remove = async (form: FormData): Promise<void> => {
    const all = form.has("all");
    await client().deleteDataset(all ? dataset.name : refOf(dataset), { all });
    navigate("/datasets");
  };

  return (
    <>
      <button type="button" onClick={() => setAsking(true)}>
        Delete
      </button>
      {asking && (
        <FormDialog
          title={`Delete ${refOf(dataset)}?`}
          confirm="Delete for good"
          destructive
          onSubmit={remove}
          onClose={() => setAsking(false)}
        >
          <p>Its rows cannot be brought back.</p>
          <label>
            <input type="checkbox" name="all" /> Also delete every other version of {dataset.name}
          </label>
        </FormDialog>
      )}
    </>
  );
}
