export interface Page<T> {
  readonly data: T[];
  readonly next_cursor: string | null;
}

export interface PageRequest {
  readonly limit: number;
  /** The `next_cursor` of the page before. */
  readonly cursor?: string;
}

export const MAX_PAGE_SIZE = 1000;

/** Every item of a paged list, holding one page at a time. */
export async function* paged<T>(list: (page: PageRequest) => Promise<Page<T>>, cursor?: string): AsyncGenerator<T> {
  for (;;) {
    const page = await list({ limit: MAX_PAGE_SIZE, cursor });
    yield* page.data;
    if (page.next_cursor === null) return;
    cursor = page.next_cursor;
  }
}

/** For a list whose cursors are its items' numbers, such as steps or samples: the cursor that starts at this one. */
export function cursorFrom(first: number): string | undefined {
  return first > 0 ? String(first - 1) : undefined;
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A page of things in the order of their names, where a name is the cursor. Only those on the page are described. */
export async function pageByName<Entry, T>(
  entries: ReadonlyMap<string, Entry>,
  { limit, cursor = "" }: PageRequest,
  describe: (name: string, entry: Entry) => Promise<T>,
): Promise<Page<T>> {
  const rest = [...entries].filter(([name]) => name > cursor).sort(([a], [b]) => (a < b ? -1 : 1));
  const data = await Promise.all(rest.slice(0, limit).map(([name, entry]) => describe(name, entry)));
  return { data, next_cursor: rest.length > limit ? (rest[limit - 1]?.[0] ?? null) : null };
}
