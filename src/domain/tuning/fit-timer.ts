import { TimeSlice } from "../event-loop.ts";
import type { FitControls } from "./predictor.ts";

/** Paces one stage of a fit. Between steps, call `if (timer.isOver) await timer.next()`, as with a `TimeSlice`. */
export class FitTimer extends TimeSlice {
  /** The seconds that are kept for the later stages. */
  private readonly reserve: number;

  /** The stage may use `share` of the time that is left now. */
  constructor(
    private readonly controls: FitControls,
    share = 1,
  ) {
    super();
    controls.signal.throwIfAborted();
    const left = controls.secondsLeft();
    this.reserve = Number.isFinite(left) ? Math.max(0, left * (1 - share)) : 0;
  }

  get isOutOfTime(): boolean {
    return this.controls.secondsLeft() <= this.reserve;
  }

  /** Rejects with the signal's reason if the fit was cancelled. */
  override async next(): Promise<void> {
    await super.next();
    this.controls.signal.throwIfAborted();
  }
}
