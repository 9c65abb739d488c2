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

/** The idempotency key of a checkpoint's eval. It has a line break, so no client can send it in a header. */
export function checkpointEvalKey(model: string, evalName: string): string {
  return `${model}\n${evalName}`;
}
