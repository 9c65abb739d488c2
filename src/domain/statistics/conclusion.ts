import type { PairedTestResult } from "./paired.ts";

const SIGNIFICANCE = 0.05;

/** Apart from the test and its schema, so that the web page can import it without zod. */
export function conclusionOf({ delta, p_value }: PairedTestResult): "better" | "worse" | "unclear" {
  if (!delta || p_value === null || p_value >= SIGNIFICANCE) return "unclear";
  return delta > 0 ? "better" : "worse";
}
