import { isRecord } from "../../collections.ts";
import type { Difference } from "./comparison.ts";

/** The leaves at which two specs differ. A list is gone into only if it is as long in both. */
export function differences(baseline: unknown, candidate: unknown, path = ""): Difference[] {
  const below = (key: string | number): string => (path === "" ? String(key) : `${path}.${key}`);
  if (isRecord(baseline) && isRecord(candidate)) {
    const keys = Object.keys({ ...baseline, ...candidate });
    return keys.flatMap((key) => differences(baseline[key], candidate[key], below(key)));
  }
  if (Array.isArray(baseline) && Array.isArray(candidate) && baseline.length === candidate.length) {
    return baseline.flatMap((item, i) => differences(item, candidate[i], below(i)));
  }
  const leaf = { key: path, baseline: baseline ?? null, candidate: candidate ?? null };
  return leaf.baseline === leaf.candidate ? [] : [leaf];
}
