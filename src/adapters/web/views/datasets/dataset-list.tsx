import "./datasets.css";
import type { VNode } from "preact";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { href } from "../../router.ts";
import { Moment } from "../../ui/moment.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedTable } from "../../ui/paged.tsx";
import type { Column } from "../../ui/table.tsx";
import { OriginOf } from "./lineage.tsx";
import { datasetPath, refOf } from "./paths.ts";
import { UploadForm } from "./upload-form.tsx";

const COLUMNS: readonly Column<Dataset>[] = [
  { header: "Name", cell: (dataset) => <a href={href(datasetPath(refOf(dataset)))}>{dataset.name}</a> },
  { header: "Rows", numeric: true, cell: ({ rows }) => rows.toLocaleString("en") },
  { header: "Columns", cell: ({ columns }) => <div class="column-names">{columns.join(", ")}</div> },
  { header: "Version", cell: ({ version }) => <code>{version}</code> },
  { header: "Origin", cell: ({ origin }) => <OriginOf origin={origin} /> },
  { header: "Added", cell: ({ created_at }) => <Moment at={created_at} /> },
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
