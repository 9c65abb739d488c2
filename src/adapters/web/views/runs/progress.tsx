import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { isFinished } from "../../../../domain/runs/kind-names.ts";
import type { Progress, Run } from "../../../../domain/runs/run.ts";
import { formatCount } from "../../../../domain/text/quantities.ts";

const UNITS: Partial<Record<Progress["stage"], string>> = {
  training: "steps",
  evaluating: "samples",
  generating: "rows",
  tuning: "seconds",
};

function countOf({ stage, done, total }: Progress): string {
  if (stage === "downloading") return `${Math.round(done / 1e6)} of ${Math.round(total / 1e6)} MB`;
  return `${formatCount(done)} of ${formatCount(total)} ${UNITS[stage] ?? ""}`.trim();
}

export function RunProgress({ run }: { run: Run }): VNode {
  const { id, status, progress } = run;
  const seen = useRef<readonly ProgressObservation[]>([]);
  seen.current = status === "running" ? addObservation(seen.current, { ...progress, at: performance.now() }) : [];
  const left = secondsLeft(seen.current);
  const counted = progress.total > 0;
  const stage = isFinished(status) ? `stopped while ${progress.stage}` : progress.stage;
  const words = [stage, counted && countOf(progress), progress.detail, left && `${formatDuration(left)} left`];
  return (
    <div class="run-progress">
      {counted && <progress aria-label={`Progress of ${id}`} value={progress.done} max={progress.total} />}
      <span>{words.filter(Boolean).join(" · ")}</span>
    </div>
  );
}

export interface ProgressObservation extends Progress {
  /** When the progress was observed, in milliseconds. */
  readonly at: number;
}

/**
 * The estimate uses this many observations: enough to average over checkpoints and held-out passes, yet forget a pause.
 */
const MAX_OBSERVATIONS = 50;

/** Adds an observation if the run has advanced. A new stage, or a step backwards, discards the earlier observations. */
export function addObservation(
  seen: readonly ProgressObservation[],
  now: ProgressObservation,
): readonly ProgressObservation[] {
  const last = seen.at(-1);
  if (last?.stage !== now.stage || last.total !== now.total || last.done > now.done) return [now];
  return last.done === now.done ? seen : [...seen, now].slice(-MAX_OBSERVATIONS);
}

/**
 * Estimates the time left from the observed pace.
 * The run's start time would also count loading and time spent stopped.
 */
export function secondsLeft(seen: readonly ProgressObservation[]): number | undefined {
  // The first observation was made partway through a step, so timing starts at the second.
  const [first, last] = [seen[1], seen.at(-1)];
  if (!first || !last || last === first) return undefined;
  return (((last.total - last.done) / (last.done - first.done)) * (last.at - first.at)) / 1000;
}

export function formatDuration(seconds: number): string {
  const whole = Math.max(1, Math.round(seconds));
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}
