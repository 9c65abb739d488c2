import "./datasets.css";
import type { VNode } from "preact";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { formatCount } from "../../../../domain/text/quantities.ts";
import { href } from "../../router.ts";
import { Timestamp } from "../../ui/labels.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedTable } from "../../ui/paged-list.tsx";
import type { TableColumn } from "../../ui/table.tsx";
import { datasetPath, refOf } from "./dataset-names.ts";
import { OriginLabel } from "./lineage.tsx";
import { UploadForm } from "./upload-form.tsx";

const COLUMNS: readonly TableColumn<Dataset>[] = [
  { header: "Name", cell: (dataset) => <a href={href(datasetPath(refOf(dataset)))}>{dataset.name}</a> },
  { header: "Rows", numeric: true, cell: ({ rows }) => formatCount(rows) },
  { header: "Columns", cell: ({ columns }) => <div class="column-names">{columns.join(", ")}</div> },
  { header: "Version", cell: ({ version }) => <code>{version}</code> },
  { header: "Origin", cell: ({ origin }) => <OriginLabel origin={origin} /> },
  { header: "Added", cell: ({ created_at }) => <Timestamp at={created_at} /> },
];

export function DatasetList(): VNode {
  return (
    <Page title="Datasets">
      <UploadForm />
      <div class="dataset-list">
        <PagedTable<Dataset>
          load={(api, page) => api.datasets().page(page)}
          deps={[]}
          label="Datasets"
          columns={COLUMNS}
          rowKey={refOf}
          empty="No datasets yet. A file of chats will do, or a table with a column of questions and one of answers."
        />
      </div>
    </Page>
  );
}
