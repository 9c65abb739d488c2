import type { ComponentChildren, VNode } from "preact";
import type { Dataset, DatasetRow } from "../../../../domain/data/datasets/dataset.ts";
import { href, useRoute } from "../../router.ts";
import { PagedTable } from "../../ui/paged.tsx";
import type { Column } from "../../ui/table.tsx";
import { Cell } from "./cell.tsx";
import { refOf } from "./paths.ts";

export function Rows({ dataset }: { dataset: Dataset }): VNode {
  const links = ({ id }: DatasetRow): VNode => (
    <div class="row-links">
      <RowLink tab="tokens" row={id}>
        Tokens
      </RowLink>
      {dataset.origin.type === "pipeline" && (
        <RowLink tab="provenance" row={id}>
          Provenance
        </RowLink>
      )}
    </div>
  );
  const columns: Column<DatasetRow>[] = [
    { header: "Row", cell: ({ id }) => <span class="muted">{id}</span> },
    ...dataset.columns.map((name) => ({
      header: name,
      cell: ({ values }: DatasetRow) => <Cell value={values[name]} />,
    })),
    { header: "See", cell: links },
  ];
  return (
    <PagedTable<DatasetRow>
      load={(api, page) => api.datasetRows(refOf(dataset)).page(page)}
      deps={[refOf(dataset)]}
      label="Rows"
      columns={columns}
      rowKey={({ id }) => id}
      total={dataset.rows}
      pageSize={25}
    />
  );
}

/** Opens a row in another tab of this view, with the same mapping and model. */
export function RowLink({ tab, row, children }: { tab: string; row: number; children: ComponentChildren }): VNode {
  const { path, query } = useRoute();
  return <a href={href(path, { ...query, tab, row })}>{children}</a>;
}
