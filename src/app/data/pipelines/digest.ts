import { hash } from "node:crypto";

/** A short hash of JSON. The order of keys does not count, as it would not to whoever edits a file. */
export function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value, sortKeys)).slice(0, 20);
}

function sortKeys(_: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
