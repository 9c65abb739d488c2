import { TunesmithError } from "../../domain/errors.ts";
import { collect } from "../../domain/page.ts";
import {
  BEST_CHECKPOINT,
  bestCheckpoint,
  type Checkpoint,
  checkpointModel,
  checkpointName,
  FINAL_CHECKPOINT,
} from "../../domain/runs/checkpoint.ts";
import type { TrainingResult } from "../../domain/runs/results.ts";
import type { StepMetrics } from "../../domain/runs/run.ts";
import type { BatchPlan, TrainingBatch } from "../../domain/training/batches.ts";
import type { TrainingMetrics } from "../../domain/training/metrics.ts";
import {
  HELD_OUT_LOSS,
  learningRateAt,
  TrainingSchedule,
  unfrozenByPhase,
} from "../../domain/training/training-schedule.ts";
import {
  type AdapterShape,
  type ResolvedSpec,
  resolveAdapterShape,
  type TrainingSpec,
} from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import type { LoraSettings, TrainerRequest } from "../../ports/backend.ts";
import type { AdamParams, Trainer } from "../../ports/trainer.ts";
import type { LoadedModel } from "../models/models.ts";
import type { RunContext } from "../runs/run-context.ts";
import { evaluateCheckpoint } from "./checkpoint-evals.ts";
import { copyExtendedRun } from "./extension.ts";

/** The default interval between checkpoints is a time, because a step may take a millisecond or a minute. */
const DEFAULT_SAVE_MINUTES = { lora: 3, full: 15 };

/** The part of training that differs between kinds of run: the batches, their loss, and the held-out metrics. */
export interface TrainingObjective<Row> {
  readonly plan: BatchPlan<Row>;
  /**
   * Accumulates the batch's gradient. Resolves as soon as the last pass is queued, so that the optimizer step can be
   * queued behind it. Any randomness must be seeded by the step, or a resumed run would differ. `adam` is for
   * objectives that make extra optimizer updates within a step.
   */
  backward(
    trainer: Trainer,
    batch: TrainingBatch<Row>,
    adam: AdamParams,
  ): Promise<{ readonly metrics: Promise<TrainingMetrics> }>;
  /** Computes metrics on the held-out rows, if there are any. */
  evaluate(trainer: Trainer): Promise<TrainingMetrics>;
}

export interface TrainingOutcome extends Pick<TrainingResult, "model" | "steps" | "best" | "stopped_early"> {
  /** The last step's metrics, with the held-out ones measured again on the final weights. */
  readonly metrics: TrainingMetrics;
}

/**
 * The training loop, which continues from the run's last checkpoint. Before each step it evaluates, then saves, and
 * only then acts on the evaluation, so a run resumed from that checkpoint makes the same decision. Each step is queued
 * while the previous one finishes, so that a remote back end never waits for the network.
 */
export async function train<Row>(
  spec: ResolvedSpec<TrainingSpec>,
  model: LoadedModel,
  objective: TrainingObjective<Row>,
  run: RunContext,
  pruneCheckpoints: () => Promise<void>,
): Promise<TrainingOutcome> {
  const { plan } = objective;
  const total = plan.totalSteps;
  const schedule = new TrainingSchedule(spec, plan);
  const adapters = await phaseAdapters(spec, model);
  const saved = await restoreProgress(spec, schedule, run);
  // The last attempt may have ended between saving a checkpoint and pruning the earlier ones.
  await pruneCheckpoints();
  const firstStep = saved?.step ?? 0;
  const batches = plan.from(firstStep);
  const saveIsDue = saveSchedule(spec);
  const open = (from: Checkpoint | undefined): Promise<Trainer> => {
    const start = from ? { statePath: from.state_path, optimizer: true } : startingWeights(spec, model);
    const dropout = spec.lora_dropout ? { rate: spec.lora_dropout, seed: spec.seed } : undefined;
    return model.backend.openTrainer({ owner: run.id, model: model.pinned.base, start, dropout }, run.fetching);
  };

  let trainer = await open(saved);
  const recorder = new StepRecorder(spec, run, total, pruneCheckpoints);
  let stopRequested = false;
  run.onStopRequested(() => {
    stopRequested = true;
  });
  try {
    await run.progress({ stage: "training", done: firstStep, total });
    for (let step = firstStep; ; step++) {
      run.signal.throwIfAborted();
      const resumed = step === firstStep ? saved : undefined;
      // Reuse the loss stored with the checkpoint, so that a non-deterministic back end cannot change a past decision.
      const stored = resumed?.test_nll === undefined ? undefined : { [HELD_OUT_LOSS]: resumed.test_nll };
      const heldOut: TrainingMetrics =
        stored || schedule.measuresAt(step) ? { ...(await objective.evaluate(trainer)), ...stored } : {};
      const { isBest, restores, stops } = schedule.advance(step, heldOut[HELD_OUT_LOSS]);
      const batch = stops ? undefined : batches.next().value;

      const isScheduled = step > 0 && saveIsDue(step);
      const isDue = isBest || isScheduled || (step > 0 && stopRequested);
      const saves = batch ? !resumed && isDue : resumed?.name !== FINAL_CHECKPOINT;
      if (saves) {
        const loss = schedule.monitorsLoss ? heldOut[HELD_OUT_LOSS] : undefined;
        const name = batch ? checkpointName(step) : FINAL_CHECKPOINT;
        // Keeping every checkpoint for the evals would fill a disk with copies of a whole model.
        const isEvaluated = spec.evals?.length && spec.method !== "full";
        const isRequested = !batch || isBest || (isScheduled && spec.save_every !== undefined) || isEvaluated;
        const point = { name, step, ...plan.positionOf(step), test_nll: loss ?? undefined };
        recorder.save(trainer, isRequested ? point : { ...point, recovery: true });
      }
      if (!batch) {
        await recorder.flush();
        return await finish(step, heldOut, schedule, run);
      }
      if (stopRequested) {
        await recorder.flush();
        run.requeue();
        continue;
      }
      if (restores) {
        await recorder.flush();
        const superseded = trainer;
        trainer = await open(bestCheckpoint(await collect(run.checkpoints())));
        await superseded.close();
      }

      const adam = adamAt(step, total, spec, adapters?.slice(0, schedule.phase + 1));
      const pass = await objective.backward(trainer, batch, adam);
      const position = { step, epoch: batch.epoch, learning_rate: adam.learningRate, progress: (step + 1) / total };
      const phase = adapters && { phase: schedule.phase };
      await recorder.log(
        Promise.all([pass.metrics, trainer.optimStep(adam)]).then(([metrics, { gradNorm }]) => {
          if (gradNorm !== undefined && !Number.isFinite(gradNorm)) throw diverged(step);
          return { ...position, ...phase, ...metrics, ...heldOut, grad_norm: gradNorm ?? null };
        }),
      );
    }
  } finally {
    await Promise.allSettled([recorder.flush()]);
    await trainer.close();
  }
}

/** Replays the stored metrics into the schedule, and returns the checkpoint to resume from, if there is one. */
async function restoreProgress(
  spec: TrainingSpec,
  schedule: TrainingSchedule,
  run: RunContext,
): Promise<Checkpoint | undefined> {
  if (spec.extends) await copyExtendedRun(spec.extends, run);
  const saved = await run.rewind();
  // The last attempt may have ended between saving a checkpoint and queueing its evals.
  for await (const checkpoint of run.checkpoints()) await evaluateCheckpoint(spec, checkpoint, run);
  for await (const metrics of run.metrics()) schedule.advance(metrics.step, metrics[HELD_OUT_LOSS]);
  return saved;
}

async function finish(
  steps: number,
  heldOut: TrainingMetrics,
  { best, stopped }: TrainingSchedule,
  run: RunContext,
): Promise<TrainingOutcome> {
  await run.progress({ stage: "training", done: steps, total: steps });
  return {
    model: checkpointModel(run.id, FINAL_CHECKPOINT),
    steps,
    ...(best && { best: { model: checkpointModel(run.id, BEST_CHECKPOINT), step: best.step, test_nll: best.loss } }),
    ...(stopped && { stopped_early: stopped }),
    metrics: { ...(await run.metricsAt(steps - 1)), ...heldOut },
  };
}

function saveSchedule({ save_every: everySteps, method = "lora" }: TrainingSpec): (stepsTaken: number) => boolean {
  if (everySteps !== undefined) return (stepsTaken) => everySteps > 0 && stepsTaken % everySteps === 0;
  let last = performance.now();
  return () => {
    const due = performance.now() - last >= DEFAULT_SAVE_MINUTES[method] * 60_000;
    if (due) last = performance.now();
    return due;
  };
}

function diverged(step: number): TunesmithError {
  return new TunesmithError(
    "diverged",
    `Training diverged at step ${step}: the gradient is no longer finite. Start again with a lower learning_rate.`,
  );
}

/** Stores step metrics and checkpoints in the order in which they were queued, and stops at the first failure. */
class StepRecorder {
  private recorded: Promise<void> = Promise.resolve();
  private lastEnd = performance.now();

  constructor(
    private readonly spec: TrainingSpec,
    private readonly run: RunContext,
    private readonly totalSteps: number,
    private readonly pruneCheckpoints: () => Promise<void>,
  ) {}

  /** Queues a step's metrics. Resolves once all earlier steps are stored, so training runs at most one step ahead. */
  log(step: Promise<StepMetrics>): Promise<void> {
    const previous = this.recorded;
    this.record(step, async (metrics) => {
      // Steps overlap, so a step's duration is measured from the end of the previous step.
      const began = this.lastEnd;
      this.lastEnd = performance.now();
      await this.run.log({ ...metrics, "time/total": (this.lastEnd - began) / 1000 });
      await this.run.progress({ stage: "training", done: metrics.step + 1, total: this.totalSteps });
    });
    return previous;
  }

  /** Queues a checkpoint. The save joins the trainer's queue at once, so the checkpoint includes no later step. */
  save(trainer: Trainer, point: Omit<Checkpoint, "model" | "state_path" | "sampler_path">): void {
    const { fileAttempt } = this.run;
    const saved = trainer.save(fileAttempt > 1 ? `${point.name}-attempt-${fileAttempt}` : point.name, this.run.signal);
    this.record(saved, async ({ statePath: state_path, samplerPath: sampler_path }) => {
      const checkpoint = { ...point, model: checkpointModel(this.run.id, point.name), state_path, sampler_path };
      await this.run.addCheckpoint(checkpoint);
      await evaluateCheckpoint(this.spec, checkpoint, this.run);
      await this.pruneCheckpoints();
    });
  }

  flush(): Promise<void> {
    return this.recorded;
  }

  private record<T>(work: Promise<T>, store: (result: T) => Promise<void>): void {
    this.recorded = this.recorded.then(() => work).then(store);
    // A failure is raised by the next `log` or `flush`.
    for (const each of [work, this.recorded]) each.catch(() => {});
  }
}

export function loraOf(spec: Partial<AdapterShape> & { base_model: string; seed: number }): LoraSettings {
  const shape = resolveAdapterShape(spec);
  const { lora_rank: rank, lora_alpha: alpha, train_attention: trainAttention, train_mlp: trainMlp } = shape;
  return { rank, alpha, seed: spec.seed, trainAttention, trainMlp, trainUnembed: shape.train_unembed };
}

/** Returns the adapters that each phase unfreezes. Throws if the back end or the model cannot follow the phases. */
export async function phaseAdapters(
  spec: TrainingSpec,
  { backend, pinned }: LoadedModel,
): Promise<string[][] | undefined> {
  if (!spec.phases) return undefined;
  if (!backend.adapterNames) {
    throw specError("phases", `the back end "${pinned.provider}" cannot freeze adapters. Use backend: local.`);
  }
  const start = pinned.statePath ? { statePath: pinned.statePath } : { lora: loraOf(spec) };
  return unfrozenByPhase(spec.phases, await backend.adapterNames(pinned.base, start));
}

/** The betas and epsilon of tinker-cookbook. */
export const ADAM_CONSTANTS = { beta1: 0.9, beta2: 0.95, eps: 1e-8 };

/**
 * Returns the optimizer settings for a step. One learning-rate schedule spans the whole run and scales the peak rate of
 * every phase that has started.
 */
function adamAt(
  step: number,
  totalSteps: number,
  spec: ResolvedSpec<TrainingSpec>,
  unfrozen: readonly (readonly string[])[] | undefined,
): AdamParams {
  const schedule = { name: spec.lr_schedule, totalSteps, warmupSteps: spec.warmup_steps };
  const rate = (peakRate = spec.learning_rate): number => learningRateAt(step, { ...schedule, peakRate });
  const groups = unfrozen?.map((adapters, i) => ({ adapters, learningRate: rate(spec.phases?.[i]?.learning_rate) }));
  return {
    learningRate: groups?.at(-1)?.learningRate ?? rate(),
    ...ADAM_CONSTANTS,
    weightDecay: spec.weight_decay,
    gradClipNorm: spec.grad_clip_norm,
    ...(groups && { groups }),
  };
}

/**
 * Returns the weights that a run starts from: a new adapter, the base model's or a checkpoint's. The checkpoint's
 * optimizer state is not loaded, because it was accumulated for another objective.
 */
export function startingWeights(spec: ResolvedSpec<TrainingSpec>, { pinned }: LoadedModel): TrainerRequest["start"] {
  if (pinned.statePath) return { statePath: pinned.statePath, optimizer: false };
  return spec.method === "full" ? { full: true } : { lora: loraOf(spec) };
}
