import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Page } from "../../../domain/page.ts";
import { formatCount } from "../../../domain/text/quantities.ts";
import { withQuery } from "../api.ts";
import { useResource } from "../hooks/use-resource.ts";
import { Empty, Loaded } from "./loaded.tsx";

export interface PagedProps<T> {
  /** A route that answers `{data, next_cursor}`, with any filters in its query. */
  readonly path: string;
  readonly label: string;
  readonly empty?: ComponentChildren;
  readonly pageSize?: number;
  readonly pollMs?: number;
  /** The length of the whole list, where it is known. */
  readonly total?: number;
  readonly children: (items: readonly T[]) => ComponentChildren;
}

/** Holds one page at a time, however long the list. Another path starts again from the first page. */
export function Paged<T>(props: PagedProps<T>): VNode {
  return <Pages key={props.path} {...props} />;
}

function Pages<T>({ path, label, empty, pageSize = 50, pollMs, total, children }: PagedProps<T>): VNode {
  const top = useRef<HTMLDivElement>(null);
  const [cursors, setCursors] = useState<readonly string[]>([]);
  const resource = useResource<Page<T>>(withQuery(path, { limit: pageSize, cursor: cursors.at(-1) }), { pollMs });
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
