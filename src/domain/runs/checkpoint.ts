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

/** The checkpoint that a name such as `e001-best` refers to: the first one with the lowest held-out loss. */
export function bestCheckpoint(checkpoints: readonly Checkpoint[]): Checkpoint | undefined {
  const loss = (checkpoint?: Checkpoint): number => checkpoint?.test_nll ?? Number.POSITIVE_INFINITY;
  return checkpoints.reduce<Checkpoint | undefined>((best, each) => (loss(each) < loss(best) ? each : best), undefined);
}

/** The checkpoints whose optimizer state may still be loaded, by their run or by one that extends it. */
export function resumableCheckpoints(spec: Run["spec"], checkpoints: readonly Checkpoint[]): Checkpoint[] {
  const best = spec.restore_best ? bestCheckpoint(checkpoints) : undefined;
  return checkpoints.filter((checkpoint) => checkpoint === best || checkpoint === checkpoints.at(-1));
}

/** Maps each model name, such as `e001-000020` or `e001-best`, to its checkpoint. */
export function checkpointsByModel({ id, result }: Run, checkpoints: readonly Checkpoint[]): Map<string, Checkpoint> {
  const named = new Map(checkpoints.map((checkpoint) => [checkpoint.model, checkpoint]));
  const best = bestCheckpoint(checkpoints);
  // If the best checkpoint has been deleted, `-best` does not pass to the second best.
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

export const CONFIG_FILE = "adapter_config.json";
export const WEIGHTS_FILE = "adapter_model.safetensors";
export const OPTIMIZER_FILE = "optimizer.safetensors";

/**
 * The files that the embedded engine saves for an adapter. The optimizer's is deleted once no run can resume from it.
 */
export const CHECKPOINT_FILES = [OPTIMIZER_FILE, WEIGHTS_FILE, CONFIG_FILE];

/** The file that describes the parts of a checkpoint of full fine-tuning. It is written after them. */
export const FULL_INDEX_FILE = "weights.json";
