import { Warnings } from "../../ui/warnings.tsx";
import "./datasets.css";
import type { VNode } from "preact";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { useResource } from "../../hooks.ts";
import { href, useRoute } from "../../router.ts";
import { Loaded } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { DeleteButton } from "./delete-button.tsx";
import { Lineage, OriginOf } from "./lineage.tsx";
import { columnsOf, Mapping } from "./mapping.tsx";
import { refOf } from "./paths.ts";
import { Provenance } from "./provenance.tsx";
import { DatasetReport } from "./report.tsx";
import { Rows } from "./rows.tsx";
import { TrainedTokens } from "./tokens.tsx";

export function DatasetView({ dataset: ref }: { dataset: string }): VNode {
  const resource = useResource((api) => api.dataset(ref), [ref]);
  if (resource.data) return <Details dataset={resource.data} />;
  return (
    <Page title={ref}>
      <Loaded resource={resource}>{() => null}</Loaded>
    </Page>
  );
}

function Details({ dataset }: { dataset: Dataset }): VNode {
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
          {dataset.rows.toLocaleString("en")} {dataset.rows === 1 ? "row" : "rows"} · version{" "}
          <code>{dataset.version}</code> · <OriginOf origin={dataset.origin} />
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
      <Mapping dataset={dataset} columns={columns} />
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
