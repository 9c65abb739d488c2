import type { PairedTestResult } from "./paired.ts";

const SIGNIFICANCE = 0.05;

/**
 * Says whether the candidate is significantly better or worse than the baseline. This is a separate file so that the
 * web page can import it without zod.
 */
export function conclusionOf({
  delta,
  p_value,
}: Pick<PairedTestResult, "delta" | "p_value">): "better" | "worse" | "unclear" {
  if (!delta || p_value === null || p_value >= SIGNIFICANCE) return "unclear";
  return delta > 0 ? "better" : "worse";
}
