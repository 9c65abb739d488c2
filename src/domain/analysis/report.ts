import { z } from "zod";
import type { Run } from "../runs/run.ts";
import type { AnalysisSpec } from "./analysis-spec.ts";
import { figureSchema } from "./figure.ts";

export const storedOperationSchema = z.object({
  name: z.string(),
  type: z.string(),
  summary: z.record(z.string(), z.unknown()).describe("The same summary as in the run's result"),
  data: z.unknown(),
  tensors: z
    .record(z.string(), z.array(z.int()))
    .describe("The shape of each tensor. The safetensors export has the values"),
  files: z.array(z.string()),
  figures: z.array(figureSchema),
});
export type StoredOperation = z.infer<typeof storedOperationSchema>;

export type AnalysisExportFormat = "json" | "html" | "safetensors";

export interface AnalysisReport {
  readonly run: Run;
  readonly spec: AnalysisSpec;
  /** The operations that have finished, in the spec's order. */
  readonly operations: readonly StoredOperation[];
}
