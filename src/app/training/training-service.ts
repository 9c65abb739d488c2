import { inject, injectable } from "inversify";
import { type Message, textOf } from "../../domain/chat/message.ts";
import { type Dataset, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { forChats } from "../../domain/data/datasets/examples.ts";
import { toPairOfChats } from "../../domain/data/datasets/preferences.ts";
import { toChat } from "../../domain/data/datasets/row-chats.ts";
import { unlessInvalid } from "../../domain/errors.ts";
import { peftAdapterAt } from "../../domain/models/peft-adapter.ts";
import { revisionOf } from "../../domain/models/pinned-model.ts";
import type { TrainingRun } from "../../domain/runs/run.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { ParsedSpec } from "../../domain/runs/spec-schemas.ts";
import { fullLearningRate } from "../../domain/training/default-hyperparameters.ts";
import { checkSchedule } from "../../domain/training/training-schedule.ts";
import {
  type Hyperparameters,
  type ResolvedSpec,
  resolveMethod,
  type TrainingSpec,
} from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { PipelineStaleness } from "../data/pipelines/staleness.ts";
import { type LoadedModel, Models } from "../models/models.ts";
import type { PreparedRun, RunSpecChecker } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import { pinEvals } from "./checkpoint-evals.ts";
import { CheckpointRemoval } from "./checkpoint-removal.ts";
import { checkExtension, withExtendedSettings } from "./extension.ts";
import { phaseAdapters, type TrainingObjective, type TrainingOutcome, train } from "./training-loop.ts";
import { planBatches } from "./training-rows.ts";

type SubmittedTrainingSpec = ParsedSpec<TrainingRun["kind"]>;

/** A training spec with its pinned model and dataset. Its hyperparameters may still be missing. */
export interface PinnedTrainingInputs<Spec> {
  readonly spec: Spec;
  readonly model: LoadedModel;
  readonly dataset: Dataset;
}

/** The work that every kind of training run shares: the checks at submission, and starting the training loop. */
@injectable()
export class TrainingService {
  constructor(
    @inject(Models) private readonly models: Models,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(PipelineStaleness) private readonly staleness: PipelineStaleness,
    @inject(CheckpointRemoval) private readonly removal: CheckpointRemoval,
  ) {}

  /**
   * Makes the checks that every kind of training needs, and calls `prepareKind` for the kind's own checks. Stale data
   * is refused only here, at submission, so that a run can always be resumed.
   */
  async prepare<Spec extends SubmittedTrainingSpec, Stored extends TrainingSpec>(
    written: Spec,
    checkSpec: RunSpecChecker,
    prepareKind: (pinned: PinnedTrainingInputs<Spec>) => Promise<PreparedRun<Stored>>,
  ): Promise<PreparedRun<Stored>> {
    const stale = await this.staleness.checkForTraining(written.dataset, written.allow_stale);
    const prepared = await prepareKind(await this.resolve(written));
    return pinEvals({ ...prepared, warnings: [...stale, ...prepared.warnings] }, checkSpec);
  }

  /** Fills in the hyperparameters that the spec leaves out, and makes the checks that need them. */
  async applyDefaults<Spec extends TrainingSpec>(
    written: Spec,
    defaults: Hyperparameters,
    trainingIds: readonly number[],
  ): Promise<ResolvedSpec<Spec>> {
    const spec = {
      ...written,
      epochs: written.epochs ?? defaults.epochs,
      batch_size: written.batch_size ?? defaults.batch_size,
      learning_rate:
        written.learning_rate ??
        (written.method === "full" ? fullLearningRate(defaults.learning_rate) : defaults.learning_rate),
    };
    checkSchedule(spec);
    await checkExtension(spec, this.models);
    planBatches(trainingIds, spec);
    return spec;
  }

  /** Loads the model that a run pinned as its `base_model`. */
  async baseModel(spec: TrainingSpec, run: RunContext): Promise<LoadedModel> {
    return this.models.load(await run.model(spec.base_model), run.fetching);
  }

  train<Row>(
    spec: ResolvedSpec<TrainingSpec>,
    model: LoadedModel,
    objective: TrainingObjective<Row>,
    run: RunContext,
  ): Promise<TrainingOutcome> {
    return train(spec, model, objective, run, this.removal.prunerOf(run.record, spec, run.signal));
  }

  /** Pins the model and the dataset, and fills in the defaults that depend on them. */
  private async resolve<Spec extends SubmittedTrainingSpec>(written: Spec): Promise<PinnedTrainingInputs<Spec>> {
    const { models, datasets } = this;
    const spec = await withExtendedSettings(written, models);
    if (spec.test_dataset !== undefined && spec.test_size > 0) {
      throw specError("test_dataset", "set test_size or test_dataset, not both.");
    }
    const { backend: provider, revision, renderer, prompt_date: promptDate } = spec;
    const named = await models.resolve(spec.base_model, { provider, revision, renderer, promptDate });
    const lineage = await models.lineage(spec.base_model);
    const { samplerPath } = named.pinned;
    const adapter = peftAdapterAt(samplerPath);
    if (samplerPath && !lineage && !adapter) {
      throw specError("base_model", "no run here made this checkpoint. Name one such as e001-final, or a base model.");
    }
    const start = lineage
      ? { statePath: lineage.checkpoint.state_path, checkpoint: lineage.checkpoint.model }
      : adapter && { statePath: samplerPath };
    const model = { ...named, pinned: { ...named.pinned, ...start } };
    const { pinned, contextLength = Number.POSITIVE_INFINITY } = model;
    const trained = resolveMethod(spec, adapter ? await model.backend.adapterShape?.(adapter) : lineage?.run.spec);
    await checkMethod({ ...spec, ...trained }, model);
    const dataset = await datasets.get(spec.dataset);
    const maxLength = Math.min(spec.max_length ?? contextLength, contextLength);
    const resolved = {
      ...spec,
      ...trained,
      backend: pinned.provider,
      revision: revisionOf(pinned),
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
}

/** Throws unless the model's back end can train in the way that the spec asks. */
async function checkMethod(spec: SubmittedTrainingSpec, { backend, pinned }: LoadedModel): Promise<void> {
  const theBackend = `the back end "${pinned.provider}"`;
  if (spec.method === "full") {
    if (!backend.checkFullTraining)
      throw specError("method", `${theBackend} trains only adapters. Use backend: local.`);
    const reference = spec.kind === "dpo" || (spec.kind === "grpo" && spec.kl_penalty_coef > 0);
    return backend.checkFullTraining(pinned.base, { reference });
  }
  if (backend.loraAlpha !== undefined && backend.loraAlpha !== spec.lora_alpha) {
    throw specError("lora_alpha", `${theBackend} always uses ${backend.loraAlpha}. Leave this key out.`);
  }
  if (spec.lora_dropout && !backend.supportsDropout) {
    throw specError("lora_dropout", `${theBackend} has no dropout. Leave this key out, or use backend: local.`);
  }
}

/** Returns a run's system prompt, which its checkpoints then use too. An extending run keeps the earlier one. */
async function trainedSystemPrompt(
  spec: SubmittedTrainingSpec,
  { systemPrompt }: LoadedModel,
  dataset: Dataset,
  datasets: Datasets,
): Promise<string | undefined> {
  if (spec.extends !== undefined || spec.system_prompt === "") return spec.system_prompt;
  // The rows' own system message takes priority, because the spec's is added only to chats that have none.
  return (await sharedSystemMessage(spec, dataset, datasets)) ?? spec.system_prompt ?? (systemPrompt || undefined);
}

/** Returns the system message that every row starts with, if any. Reading stops at the first row that differs. */
async function sharedSystemMessage(
  spec: SubmittedTrainingSpec,
  dataset: Dataset,
  datasets: Datasets,
): Promise<string | undefined> {
  if (spec.kind === "sft" && spec.columns?.text !== undefined) return undefined;
  let shared: string | undefined;
  for await (const row of datasets.scan(dataset, selectRows(dataset.rows, spec))) {
    // Tied pairs are never trained on and invalid rows are reported later, so both are skipped here.
    const read = (): readonly Message[] | undefined =>
      spec.kind === "dpo" ? toPairOfChats(row, spec.columns)?.chosen : toChat(row, forChats(spec)).messages;
    const chat = unlessInvalid(read) ?? [];
    const [first] = chat;
    if (!first || chat.every(({ trainable }) => trainable === false)) continue;
    shared ??= textOf(first);
    if (first.role !== "system" || textOf(first).trim() !== shared.trim()) return undefined;
  }
  return shared || undefined;
}
