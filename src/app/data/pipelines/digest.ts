import { hash } from "node:crypto";
import { canonicalJson } from "../../../domain/data/datasets/comparable.ts";

/** Returns a short hash of a JSON value. The order of keys is ignored, so reordering them in a file changes no hash. */
export function digest(value: unknown): string {
  const json = canonicalJson(value, (text) => text);
  return hash("sha256", json).slice(0, 20);
}
