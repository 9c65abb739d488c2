import { Store, useStore } from "./store.ts";
import { type QueryParams, withQuery } from "./urls.ts";

export interface Route {
  /** Such as `/runs/e001`, still percent-encoded. */
  readonly path: string;
  readonly query: Readonly<Record<string, string | undefined>>;
}

const current = new Store(parse(location.hash));
addEventListener("hashchange", () => current.set(parse(location.hash)));

export function useRoute(): Route {
  return useStore(current);
}

/** For a link: `href("/runs/e001", { tab: "samples" })`. */
export function href(path: string, query: QueryParams = {}): string {
  return `#${withQuery(path, query)}`;
}

export function navigate(path: string, query: QueryParams = {}): void {
  location.hash = href(path, query);
}

/** Changes these keys of the query and keeps the rest. It adds nothing to the history, so Back leaves the view. */
export function setQuery(changes: QueryParams): void {
  const { path, query } = current.value;
  history.replaceState(null, "", href(path, { ...query, ...changes }));
  current.set(parse(location.hash));
}

/** State that is kept in the URL, so that it survives a reload and can be shared. */
export function useQuery(name: string, fallback = ""): [string, (value: string) => void] {
  const { query } = useRoute();
  return [query[name] ?? fallback, (value) => setQuery({ [name]: value === fallback ? undefined : value })];
}

function parse(hash: string): Route {
  const [path, ...search] = hash.slice(1).split("?");
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}
