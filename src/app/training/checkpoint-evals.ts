import { inject, injectable } from "inversify";
import { hasCode, messageOf } from "../../domain/errors.ts";
import { type EvalSpec, type EvalTask, namedTask } from "../../domain/evaluation/eval-spec.ts";
import { withoutUnreliableMeans } from "../../domain/evaluation/missing-scores.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import { isTrainingRun } from "../../domain/runs/kind-names.ts";
import { type CheckpointEval, checkpointEvalKey } from "../../domain/training/checkpoint-evals.ts";
import type { TrainingSpec } from "../../domain/training/training-spec.ts";
import { withErrorPrefix } from "../../domain/validation.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { PreparedRun, RunSpecChecker } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import { Runs } from "../runs/runs.ts";
import { TOKENS } from "../tokens.ts";

/** Checks a training run's evals and pins their datasets, so that every checkpoint is tested on the same rows. */
export async function pinEvals<Spec extends TrainingSpec>(
  run: PreparedRun<Spec>,
  check: RunSpecChecker,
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
    if (checked.spec.kind !== "eval") throw new Error("Checking an eval spec returned another kind of spec.");
    const pinned = withoutModel(checked.spec);
    // A system prompt that came from the base model is not pinned, because each checkpoint or named eval has its own.
    evals.push(pinned.prompt === undefined ? { ...pinned, system_prompt: task.system_prompt } : pinned);
    warnings.push(...checked.warnings.map((warning) => `${task.name}: ${warning}`));
  }
  return { ...run, spec: { ...run.spec, evals }, warnings };
}

/** Queues a checkpoint's evals, once each. Waiting for them here would deadlock a queue with one slot. */
export async function evaluateCheckpoint(
  spec: TrainingSpec,
  { model, recovery }: Checkpoint,
  run: RunContext,
): Promise<void> {
  if (recovery) return;
  for (const task of (spec.evals ?? []).map(namedTask)) {
    await run.spawn({ kind: "eval", model, ...task }, checkpointEvalKey(model, task.name)).catch((error) => {
      if (hasCode(error, "storage_unavailable") || asDiskFull(error)) throw error;
      return run.warn(`${task.name} could not be started on ${model}: ${messageOf(error)}`);
    });
  }
}

@injectable()
export class CheckpointScores {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(TOKENS.runStore) private readonly store: RunStore,
  ) {}

  /** Lists the eval runs for one page of a training run's checkpoints, ordered by step. */
  async list(id: string, page: PageRequest): Promise<Page<CheckpointEval>> {
    const trained = await this.runs.get(id);
    const tasks = (isTrainingRun(trained) && trained.spec.evals?.map(namedTask)) || [];
    const { data: checkpoints, next_cursor } = await this.store.checkpoints(id, page);
    const data: CheckpointEval[] = [];
    for (const { step, model } of checkpoints) {
      for (const { name } of tasks) {
        const run = (await this.store.findByRequest(checkpointEvalKey(model, name)))?.run;
        if (run?.kind !== "eval") continue;
        const scores = run.result && withoutUnreliableMeans(run.result).scores;
        data.push({ step, model, eval: name, run: run.id, status: run.status, scores });
      }
    }
    return { data, next_cursor };
  }
}

/** Removes the keys that choose the model, because each checkpoint supplies its own. */
function withoutModel(spec: EvalSpec): EvalTask {
  const { kind, model, backend, revision, renderer, steering, replies_from, ...task } = spec;
  return task;
}
