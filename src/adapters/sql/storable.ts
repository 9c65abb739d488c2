/**
 * A query's parameter as both databases will take it. PostgreSQL refuses NUL in text, so it becomes U+FFFD, as half a
 * surrogate pair does on its way to UTF-8. Users' data is stored as JSON, whose escapes keep both intact.
 */
export function storable(parameter: unknown): unknown {
  return typeof parameter === "string" ? parameter.replaceAll("\0", "\uFFFD") : parameter;
}
