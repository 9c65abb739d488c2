import { z } from "zod";
import type { TrainingResult } from "../runs/results.ts";
import { positiveInt } from "../runs/spec.ts";
import { specError } from "../validation.ts";

export const HELD_OUT_LOSS = "test/nll";

/** The spec keys for features that depend on the held-out loss. */
export const lossMonitoringSchema = z.object({
  early_stopping: z
    .strictObject({
      patience: positiveInt.default(3).describe("How many evaluations in a row may fail to improve test/nll"),
      min_delta: z.number().min(0).default(0).describe("A fall in test/nll must exceed this to be an improvement"),
    })
    .optional()
    .describe("When test/nll stops improving, begin the next phase, or stop if there is none"),
  save_best: z.boolean().optional().describe("Save a checkpoint at each new lowest test/nll, and name the last -best"),
  restore_best: z.boolean().optional().describe("Begin each later phase from the best checkpoint"),
});

export interface TrainingScheduleSpec extends z.infer<typeof lossMonitoringSchema> {
  readonly phases?: readonly UnfreezePhase[] | undefined;
  readonly epochs: number;
  readonly eval_every: number;
  readonly test_size: number;
  readonly test_dataset?: string | undefined;
}

/** What the training loop must do before its next step: save a new best checkpoint, restore the best one, or stop. */
export interface StepDecision {
  readonly isBest: boolean;
  readonly restores: boolean;
  readonly stops: boolean;
}

/**
 * Tracks a run's training phase, best loss and early stopping. The state depends only on the held-out losses, so a
 * resumed run restores it by replaying them.
 */
export class TrainingSchedule {
  phase = 0;
  best: { readonly step: number; readonly loss: number } | undefined;
  stopped: TrainingResult["stopped_early"];
  readonly monitorsLoss: boolean;
  private lossToBeat = Number.POSITIVE_INFINITY;
  private stalls = 0;

  constructor(
    private readonly spec: TrainingScheduleSpec,
    private readonly plan: { readonly batchesPerEpoch: number; readonly totalSteps: number },
  ) {
    this.monitorsLoss = monitoringKey(spec) !== undefined;
  }

  /** Whether to evaluate at this step: regularly, and before a restore, which might discard better weights. */
  measuresAt(step: number): boolean {
    const { eval_every: every, restore_best = false } = this.spec;
    return (
      step === this.plan.totalSteps || (every > 0 && step % every === 0) || (restore_best && this.phaseHasEnded(step))
    );
  }

  /**
   * Records the held-out loss after `step` steps, and decides what happens next. Call it once for each step, in order.
   * `loss` is undefined if it was not measured, and null if it was not finite.
   */
  advance(step: number, loss: number | null | undefined): StepDecision {
    const { phases = [], early_stopping, restore_best = false } = this.spec;
    const isBest = this.monitorsLoss && loss !== undefined && this.observe(step, loss ?? Number.POSITIVE_INFINITY);
    const goesOn = step < this.plan.totalSteps;
    const stalled = early_stopping !== undefined && this.stalls >= early_stopping.patience;
    const movesOn = goesOn && this.phase < phases.length - 1 && (stalled || this.phaseHasEnded(step));
    if (movesOn) {
      this.phase++;
      this.stalls = 0;
    }
    const stops = goesOn && stalled && !movesOn;
    if (stops) {
      const margin = early_stopping.min_delta > 0 ? ` by more than ${early_stopping.min_delta}` : "";
      const reason = `${HELD_OUT_LOSS} did not improve${margin} within a patience of ${early_stopping.patience}`;
      this.stopped = { step, planned_steps: this.plan.totalSteps, reason };
    }
    return { isBest, restores: movesOn && restore_best && !isBest, stops };
  }

  private observe(step: number, loss: number): boolean {
    const improved = loss < this.lossToBeat - (this.spec.early_stopping?.min_delta ?? 0);
    if (improved) this.lossToBeat = loss;
    this.stalls = improved ? 0 : this.stalls + 1;
    const isBest = loss < (this.best?.loss ?? Number.POSITIVE_INFINITY);
    if (isBest) this.best = { step, loss };
    return isBest;
  }

  private phaseHasEnded(step: number): boolean {
    const epoch = this.spec.phases?.[this.phase]?.until_epoch;
    return epoch !== undefined && step >= epoch * this.plan.batchesPerEpoch;
  }
}

/** Refuses settings for phases, early stopping and best checkpoints that could never take effect. */
export function checkSchedule(spec: TrainingScheduleSpec): void {
  const { phases = [], epochs } = spec;
  const key = monitoringKey(spec);
  if (key && spec.test_size === 0 && spec.test_dataset === undefined) {
    throw specError(key, "this needs a held-out loss. Set test_size or test_dataset.");
  }
  if (key && spec.eval_every === 0) throw specError(key, "this needs measurements along the way. Raise eval_every.");
  if (spec.restore_best && phases.length < 2) {
    throw specError("restore_best", "this acts between phases. For the best weights of a run, use save_best.");
  }
  let earlier = 0;
  for (const [i, { until_epoch: epoch }] of phases.entries()) {
    const where = `phases[${i}].until_epoch`;
    if (i === phases.length - 1) {
      if (epoch !== undefined) throw specError(where, "the last phase ends with the run. Set epochs instead.");
    } else if (epoch === undefined) {
      if (!spec.early_stopping)
        throw specError(where, "nothing ends this phase. Set this key, or sft's early_stopping.");
    } else {
      if (epoch <= earlier)
        throw specError(where, `epochs count from the start of the run, so it must exceed ${earlier}.`);
      if (epoch >= epochs) throw specError(where, `with epochs: ${epochs}, the next phase gets none. Raise epochs.`);
      earlier = epoch;
    }
  }
}

function monitoringKey(spec: TrainingScheduleSpec): string | undefined {
  return lossMonitoringSchema.keyof().options.find((key) => spec[key]);
}

export const phaseSchema = z.strictObject({
  adapters: z
    .array(z.string().min(1))
    .min(1)
    .describe("Patterns of the adapters to unfreeze, such as layers.20-29.mlp"),
  learning_rate: z
    .number()
    .positive()
    .optional()
    .describe("The peak learning rate of these adapters. By default, `learning_rate`"),
  until_epoch: positiveInt.optional().describe("The next phase begins once this many epochs of the run are over"),
});
type UnfreezePhase = z.infer<typeof phaseSchema>;

/** Returns the adapters that each phase unfreezes. Refuses an unmatched pattern or an adapter in two phases. */
export function unfrozenByPhase(phases: readonly UnfreezePhase[], names: readonly string[]): string[][] {
  const phaseOf = new Map<string, number>();
  for (const [phase, { adapters }] of phases.entries()) {
    for (const [i, pattern] of adapters.entries()) {
      const where = `phases[${phase}].adapters[${i}]`;
      const matched = names.filter((name) => patternMatches(pattern, name));
      if (matched.length === 0) throw specError(where, `"${pattern}" matches no adapter. ${patternAdvice(names)}`);
      for (const name of matched) {
        const first = phaseOf.get(name) ?? phase;
        if (first !== phase) {
          throw specError(
            where,
            `phases[${first}] already unfreezes ${name}, which stays trainable. Name only new adapters.`,
          );
        }
        phaseOf.set(name, phase);
      }
    }
  }
  return phases.map((_, phase) => names.filter((name) => phaseOf.get(name) === phase));
}

/** Matches whole dot-separated parts of an adapter's name, so that `layers.1` does not match layer 10. */
function patternMatches(pattern: string, name: string): boolean {
  const [wanted, parts] = [pattern.split("."), name.split(".")];
  return parts.some((_, start) => wanted.every((each, i) => partMatches(each, parts[start + i])));
}

function partMatches(wanted: string, part: string | undefined): boolean {
  if (part === undefined) return false;
  const range = /^(\d+)-(\d+)$/.exec(wanted);
  if (range) return Number(range[1]) <= Number(part) && Number(part) <= Number(range[2]);
  return wanted === "*" || wanted === part;
}

/** Explains how to write an adapter pattern. A model has hundreds of adapters, so only one of each kind is named. */
function patternAdvice(names: readonly string[]): string {
  const kinds = new Map(names.map((name) => [name.replace(/\.\d+\./, "."), name]));
  return (
    `The last adapters of each kind are: ${[...kinds.values()].join(", ")}. ` +
    "A pattern is any run of a name's parts, in which * is any one part and 0-3 a range of layers."
  );
}

export const lrScheduleNameSchema = z.enum(["linear", "cosine", "constant"]);
type LrScheduleName = z.infer<typeof lrScheduleNameSchema>;

const DECAY: Record<LrScheduleName, (progress: number) => number> = {
  linear: (progress) => 1 - progress,
  cosine: (progress) => (1 + Math.cos(Math.PI * progress)) / 2,
  constant: () => 1,
};

interface LearningRateSchedule {
  readonly name: LrScheduleName;
  readonly peakRate: number;
  readonly totalSteps: number;
  readonly warmupSteps: number;
}

/**
 * Returns the learning rate for a step, counted from 0. Unlike in transformers, warm-up starts above zero, so that the
 * first batch is not wasted.
 */
export function learningRateAt(
  step: number,
  { name, peakRate, totalSteps, warmupSteps }: LearningRateSchedule,
): number {
  if (step < warmupSteps) return (peakRate * (step + 1)) / (warmupSteps + 1);
  return peakRate * DECAY[name]((step - warmupSteps) / (totalSteps - warmupSteps));
}
