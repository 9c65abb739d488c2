import { type Checkpoint, checkpointModel } from "../../domain/runs/checkpoint.ts";
import type { StepMetrics } from "../../domain/runs/run.ts";
import type { TrainingSpec } from "../../domain/training/training-spec.ts";
import type { Trainer } from "../../ports/trainer.ts";
import type { RunContext } from "../runs/run-context.ts";
import { evaluateCheckpoint } from "./checkpoint-evals.ts";

/** Stores steps and checkpoints in the order in which they were queued, and nothing after one that failed. */
export class Recorder {
  private recorded: Promise<void> = Promise.resolve();
  private lastEnd = performance.now();

  constructor(
    private readonly spec: TrainingSpec,
    private readonly run: RunContext,
    private readonly totalSteps: number,
    private readonly pruneCheckpoints: () => Promise<void>,
  ) {}

  /** Resolves once all before this step is stored, which keeps the caller one step ahead and no more. */
  log(step: Promise<StepMetrics>): Promise<void> {
    const previous = this.recorded;
    this.record(step, async (metrics) => {
      // Steps overlap, so a step's time runs from the end of the one before.
      const began = this.lastEnd;
      this.lastEnd = performance.now();
      await this.run.log({ ...metrics, "time/total": (this.lastEnd - began) / 1000 });
      await this.run.progress({ stage: "training", done: metrics.step + 1, total: this.totalSteps });
    });
    return previous;
  }

  /** The save takes its place in the trainer's queue at once, so it holds no later step. */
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
