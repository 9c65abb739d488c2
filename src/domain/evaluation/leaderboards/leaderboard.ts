import { z } from "zod";
import { evalResultSchema } from "../../runs/results.ts";
import { type RunStatus, runSchema, runStatusSchema } from "../../runs/run.ts";
import { scoreComparisonSchema } from "../comparison/comparison.ts";

const cellRunSchema = z.object({ model: z.string(), eval: z.string(), run: z.string().describe("The eval run's id") });

const layoutSchema = z.object({
  id: z.string(),
  name: z.string().nullable(),
  models: z.array(z.string()).describe("The models' labels. The first is the baseline"),
  evals: z.array(z.string()),
  cells: z.array(cellRunSchema),
  created_at: z.iso.datetime(),
});
export type LeaderboardLayout = z.infer<typeof layoutSchema>;

export const leaderboardSummarySchema = layoutSchema.extend({ status: runStatusSchema });
export type LeaderboardSummary = z.infer<typeof leaderboardSummarySchema>;

const cellSchema = cellRunSchema.extend({
  status: runStatusSchema,
  result: evalResultSchema.nullable(),
  error: runSchema.shape.error,
  warnings: runSchema.shape.warnings,
  against_baseline: z
    .record(z.string(), scoreComparisonSchema)
    .nullable()
    .describe("The comparison with the baseline, by scorer. Null for the baseline, and until both runs have succeeded"),
});
export type LeaderboardCell = z.infer<typeof cellSchema>;

export const leaderboardSchema = leaderboardSummarySchema.extend({ cells: z.array(cellSchema) });
export type Leaderboard = z.infer<typeof leaderboardSchema>;

/** A leaderboard's status. It is unfinished while any run is, and has succeeded only if every run has. */
export function boardStatus(runs: readonly { status: RunStatus }[]): RunStatus {
  const some = (status: RunStatus): boolean => runs.some((run) => run.status === status);
  if (runs.every(({ status }) => status === "queued")) return "queued";
  if (some("running") || some("queued")) return "running";
  if (some("cancelled")) return "cancelled";
  return some("failed") ? "failed" : "succeeded";
}

export const leaderboardFormatSchema = z.enum(["html", "markdown", "csv"]);
export type LeaderboardExportFormat = z.infer<typeof leaderboardFormatSchema>;
