import type { Run, StepMetrics } from "../domain/runs/run.ts";

/** Copies the metrics of runs to where another tool, such as MLflow, reads them. The run store holds the originals. */
export interface Tracker {
  /**
   * Creates or finds the tracker's copy of a run. If the tracker can delete metrics, it drops `step` and all later
   * steps, which the run will repeat.
   */
  open(run: Run, step: number, signal?: AbortSignal): Promise<TrackedRun>;
}

export interface TrackedRun {
  /**
   * The first step that the tracker did not have when the run was opened. Logging from this step skips none and repeats
   * none.
   */
  readonly nextStep: number;
  log(steps: readonly StepMetrics[], signal?: AbortSignal): Promise<void>;
  /** Records the run's status when an attempt ends, if the tracker can store a status. */
  end?(run: Run, signal?: AbortSignal): Promise<void>;
}
