import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Page, PageRequest } from "../../../domain/page.ts";
import { formatCount } from "../../../domain/text/quantities.ts";
import type { ApiMethods } from "../../client/api-methods.ts";
import { useResource } from "../hooks.ts";
import { EmptyState, ResourceView } from "./notices.tsx";
import { Table, type TableProps } from "./table.tsx";

interface PagedListProps<T> {
  readonly load: (api: ApiMethods, page: PageRequest) => Promise<Page<T>>;
  /** The values that `load` depends on. A change in them goes back to the first page. */
  readonly deps: readonly unknown[];
  readonly label: string;
  readonly empty?: ComponentChildren;
  readonly pageSize?: number;
  readonly pollMs?: number;
  /** The length of the whole list, where it is known. */
  readonly total?: number;
  readonly children: (items: readonly T[]) => ComponentChildren;
}

/** Shows a list from the service one page at a time, with Previous and Next buttons. */
export function PagedList<T>(props: PagedListProps<T>): VNode {
  return <Pager key={JSON.stringify(props.deps)} {...props} />;
}

type PagedTableProps<T> = Omit<PagedListProps<T>, "children"> & Omit<TableProps<T>, "rows">;

export function PagedTable<T>({ columns, rowKey, ...list }: PagedTableProps<T>): VNode {
  return (
    <PagedList<T> {...list}>
      {(rows) => <Table label={list.label} columns={columns} rows={rows} rowKey={rowKey} />}
    </PagedList>
  );
}

function Pager<T>({ load, label, empty, pageSize = 50, pollMs, total, children }: PagedListProps<T>): VNode {
  const top = useRef<HTMLDivElement>(null);
  const [cursors, setCursors] = useState<readonly string[]>([]);
  const cursor = cursors.at(-1);
  const resource = useResource((api) => load(api, { limit: pageSize, cursor }), [cursor], { pollMs });
  const next = resource.data?.next_cursor;
  const skipped = cursors.length * pageSize;
  const range = `${formatCount(skipped + 1)}–${formatCount(skipped + (resource.data?.data.length ?? pageSize))}`;

  const turn = (to: readonly string[]): void => {
    setCursors(to);
    if (top.current && top.current.getBoundingClientRect().top < 0) top.current.scrollIntoView();
  };

  return (
    <div ref={top}>
      <ResourceView resource={resource}>
        {({ data }) => (data.length > 0 ? children(data) : <EmptyState>{empty ?? "Nothing here yet."}</EmptyState>)}
      </ResourceView>
      {(next || skipped > 0) && (
        <nav class="pager" aria-label={`Pages of ${label}`}>
          <span aria-live="polite">{total === undefined ? range : `${range} of ${formatCount(total)}`}</span>
          {/* The buttons use `aria-disabled`, because `disabled` would drop the keyboard focus while a page loads. */}
          <button type="button" aria-disabled={skipped === 0} onClick={() => turn(cursors.slice(0, -1))}>
            Previous
          </button>
          <button type="button" aria-disabled={!next} onClick={() => next && turn([...cursors, next])}>
            Next
          </button>
        </nav>
      )}
    </div>
  );
}
