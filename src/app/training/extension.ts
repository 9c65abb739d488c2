import { isDeepStrictEqual } from "node:util";
import type { RowMapping } from "../../domain/data/datasets/columns.ts";
import { collect } from "../../domain/page.ts";
import {
  BEST_CHECKPOINT,
  bestCheckpoint,
  checkpointModel,
  checkpointName,
  FINAL_CHECKPOINT,
} from "../../domain/runs/checkpoint.ts";
import { promptDateOf } from "../../domain/runs/run.ts";
import type { ResolvedSpec, TrainingSpec } from "../../domain/training/training-spec.ts";
import { specError, withErrorPrefix } from "../../domain/validation.ts";
import type { CheckpointLineage } from "../models/model-names.ts";
import type { Models } from "../models/models.ts";
import type { RunContext } from "../runs/run-context.ts";

type WithSystemPrompt = Pick<RowMapping, "system_prompt">;

/** The keys that `extends` cannot change, as they determine the adapter, the data order and the schedule so far. */
const UNCHANGEABLE_KEYS = [
  ...["kind", "base_model", "backend", "revision", "renderer"],
  ...["method", "lora_rank", "lora_alpha", "train_attention", "train_mlp", "train_unembed"],
  ...["dataset", "columns", "seed", "limit", "batch_size", "drop_last", "max_length", "train_on"],
  ...["test_size", "test_dataset", "split_by", "group_by"],
  ...["phases", "early_stopping", "save_best", "restore_best"],
];

/** For a spec with `extends`, fills in the defaults that the earlier run chose, so that they are not chosen again. */
export async function withExtendedSettings<Spec extends TrainingSpec & WithSystemPrompt>(
  spec: Spec,
  models: Models,
): Promise<Spec> {
  if (spec.extends === undefined) return spec;
  const lineage = await extendedRun(spec.extends, models);
  const { batch_size, learning_rate, lora_dropout, split_by, system_prompt } = storedSettings(lineage);
  return {
    ...spec,
    batch_size: spec.batch_size ?? batch_size,
    learning_rate: spec.learning_rate ?? learning_rate,
    lora_dropout: spec.lora_dropout ?? lora_dropout,
    split_by: spec.split_by ?? split_by,
    system_prompt: spec.system_prompt ?? system_prompt,
    prompt_date: spec.prompt_date ?? promptDateOf(lineage.run),
  };
}

/** Checks that a resolved spec is a longer version of the run that it extends. */
export async function checkExtension(
  spec: ResolvedSpec<TrainingSpec> & Record<string, unknown>,
  models: Models,
): Promise<void> {
  if (spec.extends === undefined) return;
  const lineage = await extendedRun(spec.extends, models);
  const { run, checkpoint } = lineage;
  const stored = storedSettings(lineage);
  if (run.result?.stopped_early) {
    throw specError("extends", `${run.id} stopped early, as a longer run would. Use ${run.id}-best as base_model.`);
  }
  // The new run inherits the earlier run's best checkpoint, so that checkpoint must still exist.
  if (run.result?.best) await withErrorPrefix("extends", models.lineage(checkpointModel(run.id, BEST_CHECKPOINT)));
  const changed = UNCHANGEABLE_KEYS.find((key) => !isDeepStrictEqual(spec[key], stored[key]));
  if (changed) {
    throw specError(
      changed,
      `to extend ${run.id}, leave this as it was: ${JSON.stringify(stored[changed]) ?? "unset"}.`,
    );
  }
  const taken = `${run.id} has taken ${checkpoint.step} steps, which leaves none to take. Raise this key.`;
  if (spec.epochs <= checkpoint.epoch) throw specError("epochs", taken);
  if (spec.max_steps !== undefined && spec.max_steps <= checkpoint.step) throw specError("max_steps", taken);
}

async function extendedRun(id: string, models: Models): Promise<CheckpointLineage> {
  const lineage = await withErrorPrefix("extends", models.lineage(checkpointModel(id, FINAL_CHECKPOINT)));
  if (lineage) return lineage;
  throw specError("extends", "expected the id of a finished training run, such as e001.");
}

/** Returns an earlier run's stored spec. Old specs have no `split_by` or `method`: they split by row and used LoRA. */
function storedSettings({
  run,
}: CheckpointLineage): Partial<TrainingSpec> & WithSystemPrompt & Record<string, unknown> {
  return { split_by: "row", method: "lora", ...run.spec };
}

/**
 * Copies a finished run's metrics and its best and final checkpoints into the run that extends it, which can then
 * continue as if it were resuming. Calling it again copies nothing twice.
 */
export async function copyExtendedRun(from: string, run: RunContext): Promise<void> {
  const checkpoints = await collect(run.checkpoints(from));
  const copiedSteps = (await run.rewind())?.step ?? 0;
  const [best, final] = [bestCheckpoint(checkpoints), checkpoints.at(-1)];
  if (!final || copiedSteps >= final.step) return;
  for await (const metrics of run.metrics(from)) if (metrics.step >= copiedSteps) await run.log(metrics);
  for (const checkpoint of new Set([best ?? final, final])) {
    const name = checkpointName(checkpoint.step);
    await run.addCheckpoint({ ...checkpoint, name, model: checkpointModel(run.id, name) });
  }
}
