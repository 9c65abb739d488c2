import { z } from "zod";
import type { TrainingResult } from "../runs/results.ts";
import { positiveInt } from "../runs/spec.ts";
import { specError } from "../validation.ts";
import type { Phase } from "./phases.ts";

export const HELD_OUT_LOSS = "test/nll";

/** The keys that act on the held-out loss. */
export const watchSchema = z.object({
  early_stopping: z
    .strictObject({
      patience: positiveInt.default(3).describe("Measurements in a row without improvement that make a stall"),
      min_delta: z.number().min(0).default(0).describe("A fall in test/nll must exceed this to be an improvement"),
    })
    .optional()
    .describe("When test/nll stalls, begin the next phase, or stop if there is none"),
  save_best: z.boolean().optional().describe("Save a checkpoint at each new lowest test/nll, and name the last -best"),
  restore_best: z.boolean().optional().describe("Begin each later phase from the best checkpoint"),
});

export interface CourseSpec extends z.infer<typeof watchSchema> {
  readonly phases?: readonly Phase[] | undefined;
  readonly epochs: number;
  readonly eval_every: number;
  readonly test_size: number;
  readonly test_dataset?: string | undefined;
}

/** What is to happen between two steps. */
export interface Turn {
  readonly isBest: boolean;
  readonly restores: boolean;
  readonly stops: boolean;
}

/** Where a run stands in its phases and its patience. It depends only on the losses, so replaying them restores it. */
export class TrainingSchedule {
  phase = 0;
  best: { readonly step: number; readonly loss: number } | undefined;
  stopped: TrainingResult["stopped_early"];
  readonly watchesLoss: boolean;
  private toBeat = Number.POSITIVE_INFINITY;
  private stalls = 0;

  constructor(
    private readonly spec: CourseSpec,
    private readonly plan: { readonly batchesPerEpoch: number; readonly totalSteps: number },
  ) {
    this.watchesLoss = watchingKey(spec) !== undefined;
  }

  /** Besides the regular measurements, one before a restore, which could otherwise throw away better weights. */
  measuresAt(step: number): boolean {
    const { eval_every: every, restore_best = false } = this.spec;
    return step === this.plan.totalSteps || (every > 0 && step % every === 0) || (restore_best && this.phaseIsUp(step));
  }

  /** Call once for each number of steps taken, in order. `loss` is undefined if unmeasured, and null if not finite. */
  advance(step: number, loss: number | null | undefined): Turn {
    const { phases = [], early_stopping, restore_best = false } = this.spec;
    const isBest = this.watchesLoss && loss !== undefined && this.observe(step, loss ?? Number.POSITIVE_INFINITY);
    const goesOn = step < this.plan.totalSteps;
    const stalled = early_stopping !== undefined && this.stalls >= early_stopping.patience;
    const movesOn = goesOn && this.phase < phases.length - 1 && (stalled || this.phaseIsUp(step));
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
    const improved = loss < this.toBeat - (this.spec.early_stopping?.min_delta ?? 0);
    if (improved) this.toBeat = loss;
    this.stalls = improved ? 0 : this.stalls + 1;
    const isBest = loss < (this.best?.loss ?? Number.POSITIVE_INFINITY);
    if (isBest) this.best = { step, loss };
    return isBest;
  }

  private phaseIsUp(step: number): boolean {
    const epoch = this.spec.phases?.[this.phase]?.until_epoch;
    return epoch !== undefined && step >= epoch * this.plan.batchesPerEpoch;
  }
}

/** Refuses keys that could never take effect. */
export function checkCourse(spec: CourseSpec): void {
  const { phases = [], epochs } = spec;
  const key = watchingKey(spec);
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

function watchingKey(spec: CourseSpec): string | undefined {
  return watchSchema.keyof().options.find((key) => spec[key]);
}
