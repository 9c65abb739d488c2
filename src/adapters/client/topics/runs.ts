import type { AnalysisExportFormat, StoredOperation } from "../../../domain/analysis/report.ts";
import { type ErrorCode, TunesmithError } from "../../../domain/errors.ts";
import type { SampleOutcome } from "../../../domain/evaluation/outcomes.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import type { Checkpoint } from "../../../domain/runs/checkpoint.ts";
import type { RunKindName } from "../../../domain/runs/kind-names.ts";
import type {
  Run,
  RunAnnotation,
  RunEvent,
  RunResult,
  Sample,
  StepMetrics,
  StoredSpec,
} from "../../../domain/runs/run.ts";
import type { RunSpec } from "../../../domain/runs/spec-schemas.ts";
import type { CheckpointEval } from "../../../domain/training/checkpoint-evals.ts";
import type { RolloutSample } from "../../../domain/training/rl/rollout-sample.ts";
import type { Suspect } from "../../../domain/tuning/tune-result.ts";
import { type FollowOptions, followEvents } from "../event-streams.ts";
import type { ApiTransport, Paginator, Written } from "../transport.ts";

function operationPath(id: string, name: string): string {
  return `${runPath(id)}/operations/${encodeURIComponent(name)}`;
}

export type RunListFilter<Kind extends RunKindName = RunKindName> = {
  readonly kind?: Kind;
  readonly status?: string;
  /** Lists only the runs that are parts of this one. */
  readonly parent?: string;
  /** Archived runs are left out by default. `all` includes them, and `true` lists only them. */
  readonly archived?: "true" | "all";
};

declare const KIND: unique symbol;

/** A run's id. It is a plain string, whose type also tells `wait`, `run` and `samples` the kind of the run. */
export type RunId<Kind extends RunKindName> = string & { readonly [KIND]: Kind };

export type StartedRun<Kind extends RunKindName> = Run<Kind> & { readonly id: RunId<Kind> };

export type SucceededRun<Kind extends RunKindName = RunKindName> = {
  [Each in Kind]: Omit<Run<Each>, "id" | "status" | "spec" | "result"> & {
    id: RunId<Each>;
    status: "succeeded";
    spec: StoredSpec<Each>;
    result: RunResult<Each>;
  };
}[Kind];

type SampleFilter = { readonly outcome?: SampleOutcome; readonly scorer?: string };

export function runMethods(transport: ApiTransport) {
  function samples(id: RunId<"eval">, filter?: SampleFilter): Paginator<EvalSample>;
  function samples<T extends Sample = Sample>(id: string, filter?: SampleFilter): Paginator<T>;
  function samples(id: string, filter: SampleFilter = {}): Paginator<Sample> {
    return transport.list(`${runPath(id)}/samples`, filter);
  }

  return {
    /** Repeating a request with the same `idempotencyKey` returns the run that the first request started. */
    startRun<Kind extends RunKindName>(
      spec: { readonly kind: Kind } & NoInfer<Written<RunSpec<Kind>>>,
      { idempotencyKey }: { idempotencyKey?: string } = {},
    ): Promise<StartedRun<Kind>> {
      return transport.json("/v1/runs", { method: "POST", json: spec, headers: { "idempotency-key": idempotencyKey } });
    },

    runs<Kind extends RunKindName = RunKindName>(filter: RunListFilter<Kind> = {}): Paginator<Run<Kind>> {
      return transport.list("/v1/runs", filter);
    },

    run<Kind extends RunKindName = RunKindName>(id: RunId<Kind> | string): Promise<Run<Kind>> {
      return transport.json(runPath(id));
    },

    /** Resolves once the run has succeeded. Rejects with the run's error if it fails, or `conflict` if it is cancelled. */
    async wait<Kind extends RunKindName = RunKindName>(
      id: RunId<Kind> | string,
      options: FollowOptions = {},
    ): Promise<SucceededRun<Kind>> {
      let run: Run | undefined;
      for await (const { event, data } of followEvents(transport, `${runPath(id)}/events`, options)) {
        if (event === "run") run = data;
      }
      if (run?.status === "succeeded") return run as SucceededRun as SucceededRun<Kind>;
      if (run?.error) throw new TunesmithError(run.error.code as ErrorCode, `Run ${id} failed: ${run.error.message}`);
      throw new TunesmithError("conflict", `Run ${id} was cancelled.`);
    },

    annotateRun(id: string, annotation: RunAnnotation): Promise<Run> {
      return transport.json(runPath(id), { method: "PATCH", json: annotation });
    },

    deleteRun(id: string): Promise<void> {
      return transport.delete(runPath(id));
    },

    cancelRun(id: string): Promise<Run> {
      return transport.post(`${runPath(id)}/cancel`);
    },

    resumeRun(id: string): Promise<Run> {
      return transport.post(`${runPath(id)}/resume`);
    },

    metrics(id: string): Paginator<StepMetrics> {
      return transport.list(`${runPath(id)}/metrics`);
    },

    checkpoints(id: string): Paginator<Checkpoint> {
      return transport.list(`${runPath(id)}/checkpoints`);
    },

    /** `name` is the checkpoint's name within the run, such as `000020`, `best` or `final`. */
    deleteCheckpoint(id: string, name: string): Promise<void> {
      return transport.delete(`${runPath(id)}/checkpoints/${encodeURIComponent(name)}`);
    },

    checkpointEvals(id: string): Paginator<CheckpointEval> {
      return transport.list(`${runPath(id)}/evals`);
    },

    samples,

    /** A tune run's training rows that are probably mislabelled, most suspect first. */
    suspects(id: string): Paginator<Suspect> {
      return transport.list(`${runPath(id)}/suspects`);
    },

    rollouts(id: string, step: number | string): Paginator<RolloutSample> {
      return transport.list(`${runPath(id)}/steps/${encodeURIComponent(step)}/rollouts`);
    },

    /** Yields the run's events until it finishes, reconnecting if the connection breaks or the server restarts. */
    events(id: string, options: FollowOptions = {}): AsyncIterable<RunEvent> {
      return followEvents(transport, `${runPath(id)}/events`, options);
    },

    operations(id: string): Paginator<Omit<StoredOperation, "data" | "figures">> {
      return transport.list(`${runPath(id)}/operations`);
    },

    operation(id: string, name: string): Promise<StoredOperation> {
      return transport.json(operationPath(id, name));
    },

    operationFile(id: string, name: string, file: string, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${operationPath(id, name)}/files/${encodeURIComponent(file)}`, { signal });
    },

    exportAnalysis(id: string, format: AnalysisExportFormat, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${runPath(id)}/export`, { query: { format }, signal });
    },
  };
}

export function runPath(id: string): string {
  return `/v1/runs/${encodeURIComponent(id)}`;
}
