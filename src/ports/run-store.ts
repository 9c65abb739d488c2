import type { PinnedModels } from "../domain/models/pinned-model.ts";
import type { Needs } from "../domain/operations/storage/needs.ts";
import type { Page, PageRequest } from "../domain/page.ts";
import type { Checkpoint } from "../domain/runs/checkpoint.ts";
import type {
  Annotation,
  Progress,
  Run,
  RunResult,
  RunStatus,
  Sample,
  StepMetrics,
  StoredSpec,
} from "../domain/runs/run.ts";

export interface NewRun {
  /** Ids count up within a prefix: `e001`, `e002`... */
  readonly idPrefix: string;
  readonly spec: StoredSpec;
  readonly models: PinnedModels;
  readonly warnings: readonly string[];
  readonly needs?: Needs;
  /** The client's idempotency key, and a digest of the request that it came with. */
  readonly request?: { readonly key: string; readonly digest: string };
}

export interface RunFilter {
  readonly kind?: string;
  readonly status?: RunStatus;
  readonly archived?: boolean;
}

export interface RunCensus {
  /** Archived runs too. A pair that no run has is left out. */
  readonly counts: readonly { readonly kind: string; readonly status: RunStatus; readonly count: number }[];
  /** When the run that has waited longest last entered the queue. */
  readonly queuedSince: string | undefined;
}

export type RunOutcome =
  | { readonly status: "succeeded"; readonly result: RunResult }
  | { readonly status: "failed"; readonly error: NonNullable<Run["error"]> }
  | { readonly status: "cancelled" }
  /** Put down on purpose, to be picked up later. */
  | { readonly status: "queued" };

/** Names an attempt, for writes that are made on its behalf. */
export interface AttemptId {
  readonly run: string;
  readonly number: number;
}

/**
 * The sole right to write to a running run. Every write is durable once resolved, and rejects with `conflict`
 * after the run has been cancelled or claimed again, so work that is winding down cannot spoil its successor's.
 */
export interface RunAttempt {
  readonly run: Run;
  /** Counts the run's attempts, from 1. */
  readonly number: number;
  /** Earlier attempts that died in a row, with no checkpoint or new sample saved since. */
  readonly crashes: number;
  report(change: { progress?: Progress; warnings?: readonly string[] }): Promise<void>;
  addMetrics(metrics: StepMetrics): Promise<void>;
  /** All or none. A sample replaces any with the same index. */
  addSamples(samples: readonly Sample[]): Promise<void>;
  /** Those from this index on. */
  dropSamples(from: number): Promise<void>;
  addCheckpoint(checkpoint: Checkpoint): Promise<void>;
  end(outcome: RunOutcome): Promise<void>;
}

export interface RunStore {
  /** Rejects with `conflict` if the request's key is taken, or something that it needs has been deleted. */
  create(run: NewRun): Promise<Run>;
  find(id: string): Promise<Run | undefined>;
  findByRequest(key: string): Promise<{ run: Run; digest: string } | undefined>;
  /** Newest first. */
  list(filter: RunFilter, page: PageRequest): Promise<Page<Run>>;
  census(): Promise<RunCensus>;
  models(id: string): Promise<PinnedModels>;
  /** Works on a run of any status, and does not disturb its attempt. */
  annotate(id: string, annotation: Annotation): Promise<void>;

  /**
   * Starts an attempt at an unfinished run; claiming one that is still `running` counts as a crash.
   * Metrics past the last checkpoint are dropped, because those steps are about to be taken again.
   */
  claim(id: string): Promise<RunAttempt | undefined>;
  /** Does nothing to a finished run. */
  cancel(id: string): Promise<void>;
  /** Queues a failed or cancelled run again, and does nothing to any other. One that succeeded loses its result. */
  requeue(id: string, options?: { evenIfSucceeded?: boolean }): Promise<void>;
  /**
   * Makes all of a change, or none: rejects with `queue_full` if it would bring the queued runs to more than `limit`.
   * Such changes take turns, whichever process makes them.
   */
  withinQueueLimit<T>(limit: number, change: (store: Pick<RunStore, "create" | "requeue">) => Promise<T>): Promise<T>;
  /**
   * With its checkpoints, usage and budget; its samples and metrics wait for the custodian's sweep. False, with nothing
   * changed, unless it has finished. Its id is never given again.
   */
  remove(id: string): Promise<boolean>;

  /** In step order. A step's number, as text, is the cursor for the steps after it. */
  metrics(id: string, page: PageRequest): Promise<Page<StepMetrics>>;
  /** In index order, and an index is a cursor in the same way. */
  samples(id: string, page: PageRequest): Promise<Page<Sample>>;
  checkpoints(id: string, page: PageRequest): Promise<Page<Checkpoint>>;

  /** Takes a checkpoint out of its run's list. It is among the `removedCheckpoints` until it is forgotten. */
  removeCheckpoint(id: string, step: number): Promise<void>;
  /** Of every run. Their files may still be there. */
  removedCheckpoints(): Promise<{ run: string; checkpoint: Checkpoint }[]>;
  /** For a removed checkpoint whose files are gone. */
  forgetCheckpoint(id: string, step: number): Promise<void>;
}
