export type QueryParams = Readonly<Record<string, string | number | boolean | null | undefined>>;

/** Appends a query string to the path, leaving out values that are null, undefined or empty. */
export function withQuery(path: string, query: QueryParams): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return search ? `${path}?${search}` : path;
}

/** Returns the decoded values of the pattern's `:name` segments, or undefined if the path does not match. */
export function matchPath(pattern: string, path: string): Record<string, string> | undefined {
  const found = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}/?$`).exec(path);
  if (!found) return undefined;
  try {
    return Object.fromEntries(
      Object.entries(found.groups ?? {}).map(([name, text]) => [name, decodeURIComponent(text)]),
    );
  } catch {
    // A path with a malformed percent escape matches no route.
    return undefined;
  }
}
