import { inject, injectable } from "inversify";
import type { Message } from "../../../domain/chat/message.ts";
import { checkColumns } from "../../../domain/data/datasets/columns.ts";
import { nameRows } from "../../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { toEvalCase } from "../../../domain/data/datasets/row-chats.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { renderPrompt } from "../../../domain/models/renderers/rendering.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import { recommendedLearningRate } from "../../../domain/training/default-hyperparameters.ts";
import type { TrainingMetrics } from "../../../domain/training/metrics.ts";
import type { EnvironmentSettings } from "../../../domain/training/rl/environments/builtin-environments.ts";
import type { Problem } from "../../../domain/training/rl/environments/environment.ts";
import type { EpisodeGroup } from "../../../domain/training/rl/episode.ts";
import { checkClips, lossOf, type OnPolicySpec } from "../../../domain/training/rl/on-policy-spec.ts";
import { type PolicyDatum, policyData, substeps } from "../../../domain/training/rl/policy-datum.ts";
import { episodeMetrics } from "../../../domain/training/rl/rollout-metrics.ts";
import { type RolloutReward, rolloutSamples } from "../../../domain/training/rl/rollout-sample.ts";
import type { ResolvedSpec } from "../../../domain/training/training-spec.ts";
import { specError } from "../../../domain/validation.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import { checkRows } from "../../data/datasets/check-rows.ts";
import { Datasets } from "../../data/datasets/datasets.ts";
import type { LoadedModel } from "../../models/models.ts";
import type { PreparedRun } from "../../runs/kinds.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { TrainingObjective, TrainingOutcome } from "../training-loop.ts";
import { planBatches, RowReader, type RowValidation, trainingRows } from "../training-rows.ts";
import { type PinnedTrainingInputs, TrainingService } from "../training-service.ts";
import { Environments } from "./environments.ts";
import { rollOut } from "./rollout.ts";

/** The training data and metrics that are computed from one step's episodes. */
export interface PolicyBatch {
  readonly data: readonly PolicyDatum[];
  /** Each episode's reward and advantage, indexed by group and then by episode. They are stored with the rollouts. */
  readonly rewards?: readonly (readonly RolloutReward[])[];
  readonly metrics: TrainingMetrics;
}

/** The part of on-policy training that differs between GRPO and distillation. */
export interface OnPolicyMethod {
  /**
   * Turns a step's episodes into training data. The trainer still holds the weights that sampled them. `planned` is the
   * number of episodes in the whole run.
   */
  buildBatch(groups: readonly EpisodeGroup[], trainer: Trainer, planned: number): Promise<PolicyBatch>;
  /** Computes metrics from one episode for each held-out row. The caller adds the prefix `test/` to their names. */
  evaluate(groups: readonly EpisodeGroup[], trainer: Trainer): Promise<TrainingMetrics>;
  /** Called with each step's metrics before they are logged. */
  onStepMetrics?(metrics: TrainingMetrics, step: number): Promise<void>;
}

/** The preparation and the training step shared by GRPO and distillation, which train on the model's own replies. */
@injectable()
export class OnPolicyTraining {
  constructor(
    @inject(TrainingService) private readonly training: TrainingService,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Environments) private readonly environments: Environments,
  ) {}

  /** Checks the rows, fills in the hyperparameters and pins the environment. */
  async prepare<Spec extends OnPolicySpec>({
    spec: pinned,
    model,
  }: PinnedTrainingInputs<Spec>): Promise<
    Omit<PreparedRun<ResolvedSpec<Spec> & { environment?: EnvironmentSettings }>, "models">
  > {
    checkClips(pinned);
    const {
      train: training,
      validation,
      warnings,
    } = await trainingRows(ProblemRowReader, pinned, model, this.datasets);
    const defaults = { ...pinned, learning_rate: recommendedLearningRate(model.pinned.base.source, model.profile) };
    const spec = await this.training.applyDefaults(pinned, defaults, training.ids);
    const [firstProblem] = await training.reader.get(validation.usable.slice(0, 1));
    const environment =
      spec.environment && firstProblem ? await this.environments.pin(spec.environment, firstProblem, model) : undefined;
    return { spec: { ...spec, environment }, warnings };
  }

  /** Runs the training loop. Each step samples episodes from the current weights, stores and trains on them. */
  async train(
    spec: ResolvedSpec<OnPolicySpec>,
    model: LoadedModel,
    method: OnPolicyMethod,
    run: RunContext,
  ): Promise<TrainingOutcome> {
    const { signal } = run;
    const { environment } = await this.environments.open(spec.environment);
    const { train: training, test } = await trainingRows(ProblemRowReader, spec, model, this.datasets, signal);

    async function sampleGroups(
      trainer: Trainer,
      problems: readonly Problem[],
      groupSize: number,
      stream: number[],
    ): Promise<EpisodeGroup[]> {
      const sampler = await trainer.snapshot();
      try {
        return await rollOut(problems, { spec, format: model, environment, sampler, signal, groupSize, stream });
      } finally {
        await sampler.close();
      }
    }

    const plan = planBatches(training.ids, spec);
    const plannedEpisodes = plan.totalSteps * Math.min(spec.batch_size, training.ids.length) * spec.group_size;
    const objective: TrainingObjective<number> = {
      plan,

      async backward(trainer, { step, rows }, adam) {
        const groups = await sampleGroups(trainer, await training.reader.get(rows), spec.group_size, [
          spec.seed,
          0,
          step,
        ]);
        const batch = await method.buildBatch(groups, trainer, plannedEpisodes);
        // A rollout's index is computed from its step, so repeating a step after a crash overwrites its rollouts.
        await Promise.all(rolloutSamples(spec, step, groups, batch.rewards).map(run.addSample));
        const metrics = { ...episodeMetrics(groups.flat()), ...batch.metrics };
        await method.onStepMetrics?.(metrics, step);

        const useful = batch.data.filter(({ weights }) => weights.some((weight) => weight !== 0));
        const parts = substeps(useful.length > 0 ? useful : zeroAdvantageData(groups), spec.num_substeps);
        const queued = parts.flatMap((part, i) => [
          ...(i > 0 ? [trainer.optimStep(adam)] : []),
          trainer.forwardBackward(part, { loss: lossOf(spec), signal }),
        ]);
        return { metrics: Promise.all(queued).then(() => ({ ...metrics, num_sequences: useful.length })) };
      },

      async evaluate(trainer) {
        if (test.ids.length === 0) return {};
        // Every evaluation uses the same random seeds, so that results differ only because the weights do.
        const groups = await sampleGroups(trainer, await test.reader.get(test.ids), 1, [spec.seed, 1]);
        const metrics = { ...episodeMetrics(groups.flat()), ...(await method.evaluate(groups, trainer)) };
        return Object.fromEntries(Object.entries(metrics).map(([name, value]) => [`test/${name}`, value]));
      },
    };
    return this.training.train(spec, model, objective, run);
  }
}

/** A placeholder for a step with nothing to train on, as a back end may refuse an update without a pass. */
function zeroAdvantageData(groups: readonly EpisodeGroup[]): PolicyDatum[] {
  const episodes = groups.flat();
  const withReply = episodes.find(({ turns }) => turns.length > 0);
  if (withReply) return policyData(withReply.turns.slice(0, 1), 0);
  const reason = episodes[0]?.error ?? "its first messages leave no room for a reply within max_length.";
  throw new TunesmithError("invalid_data", `The environment could not start any episode of a step: ${reason}`);
}

/** Reads a dataset's rows as RL problems. */
export class ProblemRowReader extends RowReader<OnPolicySpec> {
  async get(ids: readonly number[]): Promise<Problem[]> {
    return (await this.datasets.rowsById(this.dataset, ids)).map((row) => ({ ...toEvalCase(row, this.spec), row }));
  }

  chatOf(row: SourceRow): Message[] {
    const { prompt, target } = toEvalCase(row, this.spec);
    return target === null ? prompt : [...prompt, { role: "assistant", content: target }];
  }

  async validate(signal?: AbortSignal): Promise<RowValidation> {
    const { spec, dataset } = this;
    const { max_length = Number.POSITIVE_INFINITY } = spec;
    checkColumns(spec.columns, dataset.columns);
    const usable: number[] = [];
    const tooLong: number[] = [];
    await checkRows(this.datasets.scan(dataset, selectRows(dataset.rows, spec), signal), async (row) => {
      const { prompt, tools } = toEvalCase(row, spec);
      const { tokens } = await this.format.run(renderPrompt, prompt, tools, max_length);
      if (tokens) usable.push(row.id);
      else tooLong.push(row.line);
    });
    if (tooLong.length === 0) return { usable, warnings: [] };

    const fault = `no room for a reply within max_length (${max_length}). Raise it, or shorten the prompts.`;
    if (usable.length === 0) throw specError("max_length", `every prompt leaves ${fault}`);
    return { usable, warnings: [`Skipping ${nameRows(tooLong)} with ${fault}`] };
  }
}
