import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { recommendedLearningRate } from "../../../domain/training/learning-rate.ts";
import type { Metrics } from "../../../domain/training/metrics.ts";
import type { Problem } from "../../../domain/training/rl/environment.ts";
import type { EnvironmentSettings } from "../../../domain/training/rl/environments/environments.ts";
import type { Group } from "../../../domain/training/rl/episode.ts";
import { checkClips, lossOf, type OnPolicySpec } from "../../../domain/training/rl/on-policy-spec.ts";
import { type PolicyDatum, policyData, substeps } from "../../../domain/training/rl/policy-datum.ts";
import { episodeMetrics } from "../../../domain/training/rl/rollout-metrics.ts";
import { type Credit, rolloutSamples } from "../../../domain/training/rl/rollout-sample.ts";
import type { Resolved } from "../../../domain/training/training-spec.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import { Datasets } from "../../data/datasets/datasets.ts";
import type { LoadedModel } from "../../models/models.ts";
import type { RunContext } from "../../runs/run-context.ts";
import { type PinnedTraining, Training } from "../training.ts";
import type { Objective, Trained } from "../training-loop.ts";
import { planBatches, type TrainingRows, trainingRows } from "../training-rows.ts";
import { Environments } from "./environments.ts";
import { Problems } from "./problems.ts";
import { rollOut } from "./roll-out.ts";

/** What a step's episodes teach. */
export interface PolicyBatch {
  readonly data: readonly PolicyDatum[];
  /** By group and episode, to be stored with them. */
  readonly credits?: readonly (readonly Credit[])[];
  readonly metrics: Metrics;
}

/** What sets one way of learning from the model's own replies apart from another. */
export interface OnPolicyMethod {
  /** The trainer still holds the weights that wrote the episodes. `planned` counts the episodes of the whole run. */
  teach(groups: readonly Group[], trainer: Trainer, planned: number): Promise<PolicyBatch>;
  /** Of one episode for each held-out row. The names get the prefix `test/`. */
  measure(groups: readonly Group[], trainer: Trainer): Promise<Metrics>;
  /** Sees each step's metrics before they are logged. */
  watch?(metrics: Metrics, step: number): Promise<void>;
}

/** What the kinds that learn from the model's own replies share. */
@injectable()
export class OnPolicyTraining {
  constructor(
    @inject(Training) private readonly training: Training,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Environments) private readonly environments: Environments,
  ) {}

  /** Checks the rows, fills in the hyperparameters and pins the environment. */
  async prepare<Spec extends OnPolicySpec>({
    spec: pinned,
    model,
  }: PinnedTraining<Spec>): Promise<{
    spec: Resolved<Spec> & { environment?: EnvironmentSettings };
    warnings: string[];
  }> {
    checkClips(pinned);
    const { train: training, survey, warnings } = await problemRows(pinned, model, this.datasets);
    const defaults = { ...pinned, learning_rate: recommendedLearningRate(model.pinned.base.source, model.profile) };
    const spec = await this.training.settle(pinned, defaults, training.ids);
    const [trial] = await training.reader.get(survey.usable.slice(0, 1));
    const environment =
      spec.environment && trial ? await this.environments.pin(spec.environment, trial, model) : undefined;
    return { spec: { ...spec, environment }, warnings };
  }

  /** Each step samples groups of episodes from the weights as they are, stores them, and trains on their lesson. */
  async train(
    spec: Resolved<OnPolicySpec>,
    model: LoadedModel,
    method: OnPolicyMethod,
    run: RunContext,
  ): Promise<Trained> {
    const { signal } = run;
    const { environment } = await this.environments.open(spec.environment);
    const { train: training, test } = await problemRows(spec, model, this.datasets, signal);

    async function play(
      trainer: Trainer,
      problems: readonly Problem[],
      groupSize: number,
      stream: number[],
    ): Promise<Group[]> {
      const sampler = await trainer.snapshot();
      try {
        return await rollOut(problems, { spec, format: model, environment, sampler, signal, groupSize, stream });
      } finally {
        await sampler.close();
      }
    }

    const plan = planBatches(training.ids, spec);
    const objective: Objective<number> = {
      plan,

      async backward(trainer, { step, rows }, adam) {
        const groups = await play(trainer, await training.reader.get(rows), spec.group_size, [spec.seed, 0, step]);
        const lesson = await method.teach(
          groups,
          trainer,
          plan.totalSteps * Math.min(spec.batch_size, training.ids.length) * spec.group_size,
        );
        // Their indices follow from the step, so a step that is taken again replaces its own.
        await Promise.all(rolloutSamples(spec, step, groups, lesson.credits).map(run.addSample));
        const metrics = { ...episodeMetrics(groups.flat()), ...lesson.metrics };
        await method.watch?.(metrics, step);

        const useful = lesson.data.filter(({ weights }) => weights.some((weight) => weight !== 0));
        const parts = substeps(useful.length > 0 ? useful : idleData(groups), spec.num_substeps);
        const queued = parts.flatMap((part, i) => [
          ...(i > 0 ? [trainer.optimStep(adam)] : []),
          trainer.forwardBackward(part, { loss: lossOf(spec), signal }),
        ]);
        return { metrics: Promise.all(queued).then(() => ({ ...metrics, num_sequences: useful.length })) };
      },

      async evaluate(trainer) {
        if (test.ids.length === 0) return {};
        // The same stream every time, so that two measurements differ by the weights and not by luck.
        const groups = await play(trainer, await test.reader.get(test.ids), 1, [spec.seed, 1]);
        const metrics = { ...episodeMetrics(groups.flat()), ...(await method.measure(groups, trainer)) };
        return Object.fromEntries(Object.entries(metrics).map(([name, value]) => [`test/${name}`, value]));
      },
    };
    return this.training.train(spec, model, objective, run);
  }
}

function problemRows(
  spec: OnPolicySpec,
  model: LoadedChatFormat,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<TrainingRows<Problems>> {
  return trainingRows(spec, datasets, (each, dataset) => new Problems(each, model, dataset, datasets), signal);
}

/** A back end may refuse an update with no pass before it, so a step that teaches nothing sends one datum of zeros. */
function idleData(groups: readonly Group[]): PolicyDatum[] {
  const episodes = groups.flat();
  const played = episodes.find(({ turns }) => turns.length > 0);
  if (played) return policyData(played.turns.slice(0, 1), 0);
  const reason = episodes[0]?.error ?? "its first messages leave no room for a reply within max_length.";
  throw new TunesmithError("invalid_data", `The environment could not start any episode of a step: ${reason}`);
}
