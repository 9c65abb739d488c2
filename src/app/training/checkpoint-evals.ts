import { hasCode, messageOf } from "../../domain/errors.ts";
import { evalTaskSchema, namedTask } from "../../domain/evaluation/eval-task.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import { checkpointEvalKey } from "../../domain/training/checkpoint-evals.ts";
import type { TrainingSpec } from "../../domain/training/training-spec.ts";
import { withErrorPrefix } from "../../domain/validation.ts";
import type { CheckSpec, PreparedRun } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";

const taskOfSpec = evalTaskSchema.strip();

/**
 * Checks a training run's evals against its base model, and pins them, so that every checkpoint is put to the same
 * rows whatever is uploaded meanwhile.
 */
export async function pinEvals<Spec extends TrainingSpec>(
  run: PreparedRun<Spec>,
  check: CheckSpec,
): Promise<PreparedRun<Spec>> {
  const { base_model: model, evals: written, backend, revision, renderer, prompt_date } = run.spec;
  if (!written) return run;
  const evals = [];
  const warnings = [...run.warnings];
  for (const [i, task] of written.map(namedTask).entries()) {
    const checked = await withErrorPrefix(
      `evals[${i}]`,
      check({ kind: "eval", model, backend, revision, renderer, prompt_date, ...task }),
    );
    const pinned = taskOfSpec.parse(checked.spec);
    // A prompt that came with the base model is not pinned: each checkpoint brings its own, and a named eval its.
    evals.push(pinned.prompt === undefined ? { ...pinned, system_prompt: task.system_prompt } : pinned);
    warnings.push(...checked.warnings.map((warning) => `${task.name}: ${warning}`));
  }
  return { ...run, spec: { ...run.spec, evals }, warnings };
}

/** Only queues the evals: waiting for them would never end on a queue with one slot. Safe to repeat. */
export async function evaluateCheckpoint(spec: TrainingSpec, { model }: Checkpoint, run: RunContext): Promise<void> {
  for (const task of (spec.evals ?? []).map(namedTask)) {
    await run.spawn({ kind: "eval", model, ...task }, checkpointEvalKey(model, task.name)).catch((error) => {
      if (hasCode(error, "storage_unavailable") || asDiskFull(error)) throw error;
      return run.warn(`${task.name} could not be started on ${model}: ${messageOf(error)}`);
    });
  }
}
