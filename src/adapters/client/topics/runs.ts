import type { Outcome } from "../../../domain/evaluation/outcomes.ts";
import type { Checkpoint } from "../../../domain/runs/checkpoint.ts";
import type { Annotation, Run, RunEvent, Sample } from "../../../domain/runs/run.ts";
import type { CheckpointEval } from "../../../domain/training/checkpoint-evals.ts";
import type { RolloutSample } from "../../../domain/training/rl/rollout-sample.ts";
import { type FollowOptions, followEvents } from "../run-events.ts";
import type { Transport } from "../transport.ts";

export function runCalls(transport: Transport) {
  return {
    startRun(spec: object): Promise<Run> {
      return transport.post("/v1/runs", spec);
    },

    runs(filter: { archived?: "true" | "all" } = {}): AsyncIterable<Run> {
      return transport.list("/v1/runs", filter);
    },

    run(id: string): Promise<Run> {
      return transport.json(runPath(id));
    },

    annotateRun(id: string, annotation: Annotation): Promise<Run> {
      const headers = { "content-type": "application/json" };
      return transport.json(runPath(id), { method: "PATCH", headers, body: JSON.stringify(annotation) });
    },

    deleteRun(id: string): Promise<void> {
      return transport.delete(runPath(id));
    },

    cancelRun(id: string): Promise<Run> {
      return transport.json(`${runPath(id)}/cancel`, { method: "POST" });
    },

    resumeRun(id: string): Promise<Run> {
      return transport.json(`${runPath(id)}/resume`, { method: "POST" });
    },

    checkpoints(id: string): AsyncIterable<Checkpoint> {
      return transport.list(`${runPath(id)}/checkpoints`);
    },

    /** `name` is such as 000020, best or final. */
    deleteCheckpoint(id: string, name: string): Promise<void> {
      return transport.delete(`${runPath(id)}/checkpoints/${encodeURIComponent(name)}`);
    },

    checkpointEvals(id: string): AsyncIterable<CheckpointEval> {
      return transport.list(`${runPath(id)}/evals`);
    },

    samples<T extends Sample = Sample>(
      id: string,
      filter: { outcome?: Outcome; scorer?: string } = {},
    ): AsyncIterable<T> {
      return transport.list(`${runPath(id)}/samples`, filter);
    },

    rollouts(id: string, step: number | string): AsyncIterable<RolloutSample> {
      return transport.list(`${runPath(id)}/steps/${encodeURIComponent(step)}/rollouts`);
    },

    /** Until the run finishes, across broken connections and restarts of the server. */
    events(id: string, options: FollowOptions = {}): AsyncIterable<RunEvent> {
      return followEvents(transport, `${runPath(id)}/events`, options);
    },
  };
}

export function runPath(id: string): string {
  return `/v1/runs/${encodeURIComponent(id)}`;
}
