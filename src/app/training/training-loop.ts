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
import type { Batch, BatchPlan } from "../../domain/training/batches.ts";
import { HELD_OUT_LOSS, TrainingSchedule } from "../../domain/training/course.ts";
import type { Metrics } from "../../domain/training/metrics.ts";
import type { Resolved, TrainingSpec } from "../../domain/training/training-spec.ts";
import type { AdamParams, Trainer } from "../../ports/trainer.ts";
import type { LoadedModel } from "../models/models.ts";
import type { RunContext } from "../runs/run-context.ts";
import { evaluateCheckpoint } from "./checkpoint-evals.ts";
import { inherit } from "./extension.ts";
import { adamAt, phaseAdapters, startingWeights } from "./optimizer-settings.ts";
import { Recorder } from "./recorder.ts";

/** By the clock, because a step takes a millisecond on one model and a minute on another. */
const DEFAULT_SAVE_INTERVAL_MS = 3 * 60_000;

/** What sets one way of training apart from another. */
export interface Objective<Row> {
  readonly plan: BatchPlan<Row>;
  /**
   * Accumulates the batch's gradient. Resolves once the last pass is queued, not finished, so that the update can be
   * queued behind it. Any randomness must come from the step, or a resumed run would differ.
   * `adam` is for an objective that takes updates of its own before the step's last.
   */
  backward(trainer: Trainer, batch: Batch<Row>, adam: AdamParams): Promise<{ readonly metrics: Promise<Metrics> }>;
  /** Measures the held-out rows, if there are any. */
  evaluate(trainer: Trainer): Promise<Metrics>;
}

export interface Trained extends Pick<TrainingResult, "model" | "steps" | "best" | "stopped_early"> {
  /** The last step's metrics, with the held-out ones measured again on the final weights. */
  readonly metrics: Metrics;
}

/**
 * Takes the steps that the run has not saved yet. Before each it measures, saves, and then acts on what it measured,
 * so a run resumed from that save comes to the same decision. A step is queued while the one before it finishes, so
 * that a remote back end never waits for the network.
 */
export async function train<Row>(
  spec: Resolved<TrainingSpec>,
  model: LoadedModel,
  objective: Objective<Row>,
  run: RunContext,
  pruneCheckpoints: () => Promise<void>,
): Promise<Trained> {
  const { plan } = objective;
  const total = plan.totalSteps;
  const course = new TrainingSchedule(spec, plan);
  const adapters = await phaseAdapters(spec, model);
  const saved = await catchUp(spec, course, run);
  // The last attempt may have ended between saving a checkpoint and pruning the earlier ones.
  await pruneCheckpoints();
  const firstStep = saved?.step ?? 0;
  const batches = plan.from(firstStep);
  const saveIsDue = saveSchedule(spec.save_every);
  const open = (from: Checkpoint | undefined): Promise<Trainer> => {
    const start = from ? { statePath: from.state_path, optimizer: true } : startingWeights(spec, model);
    return model.backend.openTrainer({ owner: run.id, model: model.pinned.base, start }, run.fetching);
  };

  let trainer = await open(saved);
  const recorder = new Recorder(spec, run, total, pruneCheckpoints);
  let isLeaving = false;
  run.onStopRequested(() => {
    isLeaving = true;
  });
  try {
    await run.progress({ stage: "training", done: firstStep, total });
    for (let step = firstStep; ; step++) {
      run.signal.throwIfAborted();
      const resumed = step === firstStep ? saved : undefined;
      // What was decided from a stored loss stands, even on a back end that would not measure quite the same again.
      const stored = resumed?.test_nll === undefined ? undefined : { [HELD_OUT_LOSS]: resumed.test_nll };
      const heldOut: Metrics =
        stored || course.measuresAt(step) ? { ...(await objective.evaluate(trainer)), ...stored } : {};
      const { isBest, restores, stops } = course.advance(step, heldOut[HELD_OUT_LOSS]);
      const batch = stops ? undefined : batches.next().value;

      const isScheduled = step > 0 && saveIsDue(step);
      const isDue = isBest || isScheduled || (step > 0 && isLeaving);
      const saves = batch ? !resumed && isDue : resumed?.name !== FINAL_CHECKPOINT;
      if (saves) {
        const loss = course.watchesLoss ? heldOut[HELD_OUT_LOSS] : undefined;
        const name = batch ? checkpointName(step) : FINAL_CHECKPOINT;
        const isAskedFor = !batch || isBest || (isScheduled && spec.save_every !== undefined) || spec.evals?.length;
        const point = { name, step, ...plan.positionOf(step), test_nll: loss ?? undefined };
        recorder.save(trainer, isAskedFor ? point : { ...point, recovery: true });
      }
      if (!batch) {
        await recorder.flush();
        return await finish(step, heldOut, course, run);
      }
      if (isLeaving) {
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

      const adam = adamAt(step, total, spec, adapters?.slice(0, course.phase + 1));
      const pass = await objective.backward(trainer, batch, adam);
      const schedule = { step, epoch: batch.epoch, learning_rate: adam.learningRate, progress: (step + 1) / total };
      const phase = adapters && { phase: course.phase };
      await recorder.log(
        Promise.all([pass.metrics, trainer.optimStep(adam)]).then(([metrics, { gradNorm }]) => {
          if (gradNorm !== undefined && !Number.isFinite(gradNorm)) throw diverged(step);
          return { ...schedule, ...phase, ...metrics, ...heldOut, grad_norm: gradNorm ?? null };
        }),
      );
    }
  } finally {
    await Promise.allSettled([recorder.flush()]);
    await trainer.close();
  }
}

/** Returns the checkpoint to carry on from, having brought the course up to it. */
async function catchUp(spec: TrainingSpec, course: TrainingSchedule, run: RunContext): Promise<Checkpoint | undefined> {
  if (spec.extends) await inherit(spec.extends, run);
  const saved = await run.rewind();
  // The last attempt may have ended between saving a checkpoint and queueing its evals.
  for await (const checkpoint of run.checkpoints()) await evaluateCheckpoint(spec, checkpoint, run);
  for await (const metrics of run.metrics()) course.advance(metrics.step, metrics[HELD_OUT_LOSS]);
  return saved;
}

async function finish(
  steps: number,
  heldOut: Metrics,
  { best, stopped }: TrainingSchedule,
  run: RunContext,
): Promise<Trained> {
  await run.progress({ stage: "training", done: steps, total: steps });
  return {
    model: checkpointModel(run.id, FINAL_CHECKPOINT),
    steps,
    ...(best && { best: { model: checkpointModel(run.id, BEST_CHECKPOINT), step: best.step, test_nll: best.loss } }),
    ...(stopped && { stopped_early: stopped }),
    metrics: { ...(await run.metricsAt(steps - 1)), ...heldOut },
  };
}

function saveSchedule(everySteps: number | undefined): (stepsTaken: number) => boolean {
  if (everySteps !== undefined) return (stepsTaken) => everySteps > 0 && stepsTaken % everySteps === 0;
  let last = performance.now();
  return () => {
    const due = performance.now() - last >= DEFAULT_SAVE_INTERVAL_MS;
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
