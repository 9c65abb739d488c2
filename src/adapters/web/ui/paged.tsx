import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Page, PageRequest } from "../../../domain/page.ts";
import { formatCount } from "../../../domain/text/quantities.ts";
import type { ApiMethods } from "../../client/api-methods.ts";
import { useResource } from "../hooks.ts";
import { Empty, Loaded } from "./loaded.tsx";
import { Table, type TableProps } from "./table.tsx";

interface PagedProps<T> {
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
export function Paged<T>(props: PagedProps<T>): VNode {
  return <Pages key={JSON.stringify(props.deps)} {...props} />;
}

type PagedTableProps<T> = Omit<PagedProps<T>, "children"> & Omit<TableProps<T>, "rows">;

export function PagedTable<T>({ columns, rowKey, ...list }: PagedTableProps<T>): VNode {
  return (
    <Paged<T> {...list}>{(rows) => <Table label={list.label} columns={columns} rows={rows} rowKey={rowKey} />}</Paged>
  );
}

function Pages<T>({ load, label, empty, pageSize = 50, pollMs, total, children }: PagedProps<T>): VNode {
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
      <Loaded resource={resource}>
        {({ data }) => (data.length > 0 ? children(data) : <Empty>{empty ?? "Nothing here yet."}</Empty>)}
      </Loaded>
      {(next || skipped > 0) && (
        <nav class="pager" aria-label={`Pages of ${label}`}>
          <span aria-live="polite">{total === undefined ? range : `${range} of ${formatCount(total)}`}</span>
          {/* Not `disabled`, which would drop the keyboard's focus while a page loads. */}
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
