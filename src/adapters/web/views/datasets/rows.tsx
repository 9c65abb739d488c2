import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Message } from "../../../../domain/chat/message.ts";
import type { Dataset, DatasetRow } from "../../../../domain/data/datasets/dataset.ts";
import { href, useRoute } from "../../router.ts";
import { Messages } from "../../ui/messages.tsx";
import { PagedTable } from "../../ui/paged-list.tsx";
import type { TableColumn } from "../../ui/table.tsx";
import { refOf } from "./dataset-names.ts";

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
  const columns: TableColumn<DatasetRow>[] = [
    { header: "Row", cell: ({ id }) => <span class="muted">{id}</span> },
    ...dataset.columns.map((name) => ({
      header: name,
      cell: ({ values }: DatasetRow) => <CellValue value={values[name]} />,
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

/** Links to a row in another tab of the dataset view, keeping the chosen columns and model. */
export function RowLink({ tab, row, children }: { tab: string; row: number; children: ComponentChildren }): VNode {
  const { path, query } = useRoute();
  return <a href={href(path, { ...query, tab, row })}>{children}</a>;
}

const SHOWN_CHARACTERS = 400;
const SHOWN_MESSAGES = 3;

/**
 * Shows one value of a dataset row.
 * A long value is truncated until expanded, so that a page of rows renders quickly.
 */
export function CellValue({ value }: { value: unknown }): VNode {
  const [expanded, setExpanded] = useState(false);
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  const chat = isPlainChat(value) ? value : undefined;
  const long = chat ? chat.length > SHOWN_MESSAGES || chat.some(({ content }) => isLong(content)) : isLong(text);
  const cut = (all: string): string => (expanded || !isLong(all) ? all : `${all.slice(0, SHOWN_CHARACTERS)}…`);
  const messages = chat?.slice(0, expanded ? undefined : SHOWN_MESSAGES);

  return (
    <div class="cell">
      {messages ? (
        <Messages messages={messages.map(({ role, content }) => ({ role, content: cut(content) }))} />
      ) : (
        <div class="text">{cut(text)}</div>
      )}
      {long && (
        <button type="button" aria-expanded={expanded} onClick={() => setExpanded(!expanded)}>
          {expanded ? "Show less" : "Show all"}
        </button>
      )}
    </div>
  );
}

function isLong(text: string): boolean {
  return text.length > SHOWN_CHARACTERS;
}

const ROLES: readonly unknown[] = ["system", "user", "assistant", "tool"];

/**
 * Whether a value is a list of messages with only a role and text.
 * Rows are not validated, so anything else is shown as JSON.
 */
function isPlainChat(value: unknown): value is { role: Message["role"]; content: string }[] {
  return (
    Array.isArray(value) &&
    value.length > 0 &&
    value.every(
      (turn) => ROLES.includes(turn?.role) && typeof turn.content === "string" && Object.keys(turn).length === 2,
    )
  );
}
