import { z } from "zod";
import { isRecord } from "../collections.ts";
import type { Run } from "./run.ts";

export const FINAL_CHECKPOINT = "final";
export const BEST_CHECKPOINT = "best";

export const checkpointSchema = z.object({
  name: z.string().describe("The number of steps taken, in six digits, or `final`"),
  model: z.string().describe("The checkpoint's name as a model, such as e001-final"),
  step: z.int().describe("Steps taken, which is also the next step to take"),
  epoch: z.int().describe("Of the next step"),
  batch: z.int().describe("Of the next step, within its epoch"),
  state_path: z.string(),
  sampler_path: z.string(),
  test_nll: z.number().optional().describe("Of these weights, if measured by a run that keeps its best checkpoint"),
  recovery: z.boolean().optional().describe("Saved only to resume from. The next save deletes it, unless it is in use"),
});
export type Checkpoint = z.infer<typeof checkpointSchema>;

export function checkpointName(stepsTaken: number): string {
  return String(stepsTaken).padStart(6, "0");
}

/** The one that `-best` names: the first with the lowest held-out loss. No checkpoint is ever overwritten for it. */
export function bestCheckpoint(checkpoints: readonly Checkpoint[]): Checkpoint | undefined {
  const loss = (checkpoint?: Checkpoint): number => checkpoint?.test_nll ?? Number.POSITIVE_INFINITY;
  return checkpoints.reduce<Checkpoint | undefined>((best, each) => (loss(each) < loss(best) ? each : best), undefined);
}

/** Those whose optimizer state may still be loaded, by this run or by one that extends it. */
export function resumableCheckpoints(spec: Run["spec"], checkpoints: readonly Checkpoint[]): Checkpoint[] {
  const best = spec.restore_best ? bestCheckpoint(checkpoints) : undefined;
  return checkpoints.filter((checkpoint) => checkpoint === best || checkpoint === checkpoints.at(-1));
}

/** A run's checkpoints by every name that they have as models. */
export function checkpointsByModel({ id, result }: Run, checkpoints: readonly Checkpoint[]): Map<string, Checkpoint> {
  const named = new Map(checkpoints.map((checkpoint) => [checkpoint.model, checkpoint]));
  const best = bestCheckpoint(checkpoints);
  // Once the best has been deleted, its name does not pass to the second best.
  const wasDeleted = isRecord(result?.best) && result.best.step !== best?.step;
  return best && !wasDeleted ? named.set(checkpointModel(id, BEST_CHECKPOINT), best) : named;
}

export function checkpointModel(runId: string, name: string): string {
  return `${runId}-${name}`;
}

/** The run that a model name such as `e001-final` points into, whether or not that checkpoint exists. */
export function runOfCheckpoint(model: string): string | undefined {
  return /^(e\d{3,})(-[a-z\d]+)?$/.exec(model)?.[1];
}
