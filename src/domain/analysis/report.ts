import { z } from "zod";
import type { Run } from "../runs/run.ts";
import type { AnalysisSpec } from "./analysis-spec.ts";
import { figureSchema } from "./figure.ts";

export const storedOperationSchema = z.object({
  name: z.string(),
  type: z.string(),
  summary: z.record(z.string(), z.unknown()).describe("As in the run's result"),
  data: z.unknown(),
  tensors: z.record(z.string(), z.array(z.int())).describe("Their shapes. The safetensors export has the numbers"),
  files: z.array(z.string()),
  figures: z.array(figureSchema),
});
export type StoredOperation = z.infer<typeof storedOperationSchema>;

export type AnalysisFormat = "json" | "html" | "safetensors";

export interface AnalysisReport {
  readonly run: Run;
  readonly spec: AnalysisSpec;
  /** The operations that have finished, in the spec's order. */
  readonly operations: readonly StoredOperation[];
}
