import { byKey } from "./collections.ts";
export interface Page<T> {
  readonly data: T[];
  readonly next_cursor: string | null;
}

export interface PageRequest {
  readonly limit: number;
  /** The `next_cursor` of the previous page. */
  readonly cursor?: string;
}

export const MAX_PAGE_SIZE = 1000;

/** Yields every item of a paginated list, holding one page in memory at a time. */
export async function* paged<T>(list: (page: PageRequest) => Promise<Page<T>>, cursor?: string): AsyncGenerator<T> {
  for (;;) {
    const page = await list({ limit: MAX_PAGE_SIZE, cursor });
    yield* page.data;
    if (page.next_cursor === null) return;
    cursor = page.next_cursor;
  }
}

/** The cursor of the page that starts at item `first`, in a list paginated by item number, such as steps or samples. */
export function cursorFrom(first: number): string | undefined {
  return first > 0 ? String(first - 1) : undefined;
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Reads every page of a paginated list into one array. */
export function listAll<T>(list: (page: PageRequest) => Promise<Page<T>>): Promise<T[]> {
  return collect(paged(list));
}

/** Makes a page of the first `limit` items that `isWanted` accepts, with the last one's index as the next cursor. */
export async function pageByIndex<T extends { readonly index: number }>(
  items: AsyncIterable<T>,
  limit: number,
  isWanted: (item: T) => boolean,
): Promise<Page<T>> {
  const data: T[] = [];
  for await (const item of items) {
    if (!isWanted(item)) continue;
    if (data.length === limit) return { data, next_cursor: String(data.at(-1)?.index) };
    data.push(item);
  }
  return { data, next_cursor: null };
}

/** Paginates entries in name order, with a name as the cursor. `describe` is called only for the returned page. */
export async function pageByName<Entry, T>(
  entries: ReadonlyMap<string, Entry>,
  { limit, cursor = "" }: PageRequest,
  describe: (name: string, entry: Entry) => Promise<T>,
): Promise<Page<T>> {
  const rest = [...entries].filter(([name]) => name > cursor).sort(byKey);
  const data = await Promise.all(rest.slice(0, limit).map(([name, entry]) => describe(name, entry)));
  return { data, next_cursor: rest.length > limit ? (rest[limit - 1]?.[0] ?? null) : null };
}
