import { z } from "zod";
import { evalResultSchema } from "../runs/results.ts";
import { runStatusSchema } from "../runs/run.ts";

export const checkpointEvalSchema = z.object({
  step: z.int(),
  model: z.string().describe("The checkpoint"),
  eval: z.string(),
  run: z.string().describe("The eval run's id"),
  status: runStatusSchema,
  scores: evalResultSchema.shape.scores.nullable().describe("Null until the run has succeeded"),
});
export type CheckpointEval = z.infer<typeof checkpointEvalSchema>;

/**
 * Returns the idempotency key of a checkpoint's eval. The key contains a line break, which an HTTP header cannot, so no
 * client can use the same key.
 */
export function checkpointEvalKey(model: string, evalName: string): string {
  return `${model}\n${evalName}`;
}
