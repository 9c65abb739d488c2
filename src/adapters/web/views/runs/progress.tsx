import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Progress, Run } from "../../../../domain/runs/run.ts";
import { isActive } from "../../../client/event-streams.ts";
import { duration, type Sighting, secondsLeft, sight } from "./time-left.ts";

const UNITS: Partial<Record<Progress["stage"], string>> = {
  training: "steps",
  evaluating: "samples",
  generating: "rows",
};

function countOf({ stage, done, total }: Progress): string {
  if (stage === "downloading") return `${Math.round(done / 1e6)} of ${Math.round(total / 1e6)} MB`;
  return `${done.toLocaleString("en")} of ${total.toLocaleString("en")} ${UNITS[stage] ?? ""}`.trim();
}

export function RunProgress({ run }: { run: Run }): VNode {
  const { id, status, progress } = run;
  const seen = useRef<readonly Sighting[]>([]);
  seen.current = status === "running" ? sight(seen.current, { ...progress, at: performance.now() }) : [];
  const left = secondsLeft(seen.current);
  const counted = progress.total > 0;
  const stage = isActive(run) ? progress.stage : `stopped while ${progress.stage}`;
  const words = [stage, counted && countOf(progress), progress.detail, left && `${duration(left)} left`];
  return (
    <div class="run-progress">
      {counted && <progress aria-label={`Progress of ${id}`} value={progress.done} max={progress.total} />}
      <span>{words.filter(Boolean).join(" · ")}</span>
    </div>
  );
}
