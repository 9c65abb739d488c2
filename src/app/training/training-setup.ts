import type { RowMapping } from "../../domain/data/datasets/columns.ts";
import { type Dataset, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import type { AdapterShape } from "../../domain/training/adapter-shape.ts";
import { settleAdapterShape } from "../../domain/training/adapter-shape.ts";
import { checkCourse } from "../../domain/training/course.ts";
import type { Hyperparameters, Resolved, TrainingSpec } from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import type { TrainerRequest } from "../../ports/backend.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { LoadedModel, Models } from "../models/models.ts";
import type { Toolbox } from "../runs/run-kind.ts";
import { checkExtension, withExtendedSettings } from "./extension.ts";
import { loraOf, phaseAdapters } from "./optimizer-settings.ts";
import { sharedSystemMessage } from "./shared-system-message.ts";
import { planBatches } from "./training-rows.ts";

/** Pins the model and the dataset, and fills in the defaults that depend on them. */
export async function resolveTraining<Spec extends TrainingSpec & Pick<RowMapping, "system_prompt">>(
  written: Spec,
  { models, datasets }: Toolbox,
): Promise<{ spec: Spec & AdapterShape; model: LoadedModel; dataset: Dataset }> {
  const spec = await withExtendedSettings(written, models);
  if (spec.test_dataset !== undefined && spec.test_size > 0) {
    throw specError("test_dataset", "set test_size or test_dataset, not both.");
  }
  const { backend: provider, revision, renderer, prompt_date: promptDate } = spec;
  const named = await models.resolve(spec.base_model, { provider, revision, renderer, promptDate });
  const lineage = await models.lineage(spec.base_model);
  if (named.pinned.samplerPath && !lineage) {
    throw specError("base_model", "no run here made this checkpoint. Name one such as e001-final, or a base model.");
  }
  const start = lineage && { statePath: lineage.checkpoint.state_path, checkpoint: lineage.checkpoint.model };
  const model = { ...named, pinned: { ...named.pinned, ...start } };
  const { pinned, contextLength = Number.POSITIVE_INFINITY } = model;
  const shape = settleAdapterShape(spec, lineage?.run.spec);
  const { loraAlpha = shape.lora_alpha } = model.backend;
  if (loraAlpha !== shape.lora_alpha) {
    throw specError("lora_alpha", `the back end "${pinned.provider}" always uses ${loraAlpha}. Leave this key out.`);
  }
  const dataset = await datasets.get(spec.dataset);
  const maxLength = Math.min(spec.max_length ?? contextLength, contextLength);
  const resolved = {
    ...spec,
    ...shape,
    backend: pinned.provider,
    revision: pinned.base.revision,
    renderer: pinned.renderer,
    prompt_date: written.prompt_date ?? pinned.promptDate,
    system_prompt: await trainedSystemPrompt(spec, model, dataset, datasets),
    dataset: pinnedRef(dataset),
    test_dataset: spec.test_dataset && pinnedRef(await datasets.get(spec.test_dataset)),
    split_by: spec.split_by ?? "question",
    max_length: Number.isFinite(maxLength) ? maxLength : undefined,
  };
  await phaseAdapters(resolved, model);
  return { spec: resolved, model, dataset };
}

/** What the run's chats will begin with, so that its checkpoints can carry it. An extension goes on as its run did. */
async function trainedSystemPrompt(
  spec: TrainingSpec & Pick<RowMapping, "system_prompt">,
  { systemPrompt }: LoadedModel,
  dataset: Dataset,
  datasets: Datasets,
): Promise<string | undefined> {
  if (spec.extends !== undefined || spec.system_prompt === "") return spec.system_prompt;
  // The rows' own message comes first, since the spec's is added only to chats that have none.
  return (await sharedSystemMessage(spec, dataset, datasets)) ?? spec.system_prompt ?? (systemPrompt || undefined);
}

/** Fills in the hyperparameters that the spec leaves out, and makes the checks that need them. */
export async function settleTraining<Spec extends TrainingSpec & AdapterShape>(
  written: Spec,
  defaults: Hyperparameters,
  trainingIds: readonly number[],
  models: Models,
): Promise<Resolved<Spec>> {
  const spec = {
    ...written,
    epochs: written.epochs ?? defaults.epochs,
    batch_size: written.batch_size ?? defaults.batch_size,
    learning_rate: written.learning_rate ?? defaults.learning_rate,
  };
  checkCourse(spec);
  await checkExtension(spec, models);
  planBatches(trainingIds, spec);
  return spec;
}

/** A fresh adapter, or a checkpoint's without its optimizer, whose moments belong to another objective. */
export function startingWeights(spec: Resolved<TrainingSpec>, { pinned }: LoadedModel): TrainerRequest["start"] {
  if (pinned.statePath) return { statePath: pinned.statePath, optimizer: false };
  return { lora: loraOf(spec) };
}
