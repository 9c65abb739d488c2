import { hash } from "node:crypto";

/** Returns a short hash of a JSON value. The order of keys is ignored, so reordering them in a file changes no hash. */
export function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value, sortKeys)).slice(0, 20);
}

function sortKeys(_: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
