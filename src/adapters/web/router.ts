import { ObservableValue, useStore } from "./store.ts";
import { type QueryParams, withQuery } from "./urls.ts";

export interface PageLocation {
  /** The path, such as `/runs/e001`. It is still percent-encoded. */
  readonly path: string;
  readonly query: Readonly<Record<string, string | undefined>>;
}

const current = new ObservableValue(parse(location.hash));
addEventListener("hashchange", () => current.set(parse(location.hash)));

export function useRoute(): PageLocation {
  return useStore(current);
}

/** Returns the `href` of a link to a view, as in `href("/runs/e001", { tab: "samples" })`. */
export function href(path: string, query: QueryParams = {}): string {
  return `#${withQuery(path, query)}`;
}

export function navigate(path: string, query: QueryParams = {}): void {
  location.hash = href(path, query);
}

/** Changes some keys of the URL's query and keeps the rest. No history entry is added, so Back leaves the view. */
export function setQuery(changes: QueryParams): void {
  const { path, query } = current.value;
  history.replaceState(null, "", href(path, { ...query, ...changes }));
  current.set(parse(location.hash));
}

/** Like `useState`, but keeps the value in the URL's query, so that it survives a reload and can be shared. */
export function useQuery(name: string, fallback = ""): [string, (value: string) => void] {
  const { query } = useRoute();
  return [query[name] ?? fallback, (value) => setQuery({ [name]: value === fallback ? undefined : value })];
}

function parse(hash: string): PageLocation {
  const [path, ...search] = hash.slice(1).split("?");
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}
