import type { PinnedModels } from "../domain/models/pinned-model.ts";
import type { StoredDependencies } from "../domain/operations/storage/dependencies.ts";
import type { Page, PageRequest } from "../domain/page.ts";
import type { Checkpoint } from "../domain/runs/checkpoint.ts";
import type {
  Progress,
  Run,
  RunAnnotation,
  RunResult,
  RunStatus,
  Sample,
  StepMetrics,
  StoredSpec,
} from "../domain/runs/run.ts";

export interface NewRun {
  /** The letter that starts the run's id. Ids count up for each letter: `e001`, `e002` and so on. */
  readonly idPrefix: string;
  readonly spec: StoredSpec;
  readonly models: PinnedModels;
  readonly warnings: readonly string[];
  readonly needs?: StoredDependencies;
  /** The client's idempotency key, and a digest of the request that it came with. */
  readonly request?: { readonly key: string; readonly digest: string };
  /** For a child run: the parent's attempt that makes it, and a key that no other child of that parent has. */
  readonly childOf?: { readonly parent: AttemptId; readonly key: string };
}

export interface RunFilter {
  readonly kind?: string;
  readonly status?: RunStatus;
  readonly archived?: boolean;
  /** Lists only the children of this run, or with null only the runs that have no parent. */
  readonly parent?: string | null;
}

export interface RunCounts {
  /**
   * How many runs have each kind and status, archived ones included. Counts of zero are left out. So are queued
   * children, which wait for their parent and not in the queue.
   */
  readonly counts: readonly { readonly kind: string; readonly status: RunStatus; readonly count: number }[];
  /** When the run that has waited longest last entered the queue. */
  readonly queuedSince: string | undefined;
}

export type RunOutcome =
  | { readonly status: "succeeded"; readonly result: RunResult }
  | { readonly status: "failed"; readonly error: NonNullable<Run["error"]> }
  | { readonly status: "cancelled" }
  /** The run was stopped on purpose, and goes back to the queue. */
  | { readonly status: "queued" };

/** Identifies one attempt at a run, for writes that are made on its behalf. */
export interface AttemptId {
  readonly run: string;
  readonly number: number;
}

/**
 * One worker's exclusive right to write to a running run. Every write is durable once resolved, and rejects with
 * `conflict` after the run has been cancelled or claimed again, so an old attempt cannot overwrite a newer one's work.
 */
export interface RunAttempt {
  readonly run: Run;
  /** Which attempt at the run this is, counted from 1. */
  readonly number: number;
  /** How many attempts in a row have crashed since a checkpoint or a new sample was last saved. */
  readonly crashes: number;
  report(change: { progress?: Progress; warnings?: readonly string[] }): Promise<void>;
  addMetrics(metrics: StepMetrics): Promise<void>;
  /** Saves all the samples or none. A sample replaces any with the same index. */
  addSamples(samples: readonly Sample[]): Promise<void>;
  /** Deletes the samples from this index on. */
  dropSamples(from: number): Promise<void>;
  addCheckpoint(checkpoint: Checkpoint): Promise<void>;
  /** A run that finishes cancels its unfinished children. One that is queued again leaves them queued. */
  end(outcome: RunOutcome): Promise<void>;
}

export interface RunStore {
  /**
   * Rejects with `conflict` if the idempotency key is taken, if something that the run needs has been deleted, or if
   * the parent's attempt is over. A new child counts as saved progress of its parent.
   */
  create(run: NewRun): Promise<Run>;
  find(id: string): Promise<Run | undefined>;
  findByRequest(key: string): Promise<{ run: Run; digest: string } | undefined>;
  findChild(parent: string, key: string): Promise<Run | undefined>;
  /** Lists runs, newest first. */
  list(filter: RunFilter, page: PageRequest): Promise<Page<Run>>;
  census(): Promise<RunCounts>;
  models(id: string): Promise<PinnedModels>;
  /** Changes a run's note or archived flag, whatever its status, without disturbing a running attempt. */
  annotate(id: string, annotation: RunAnnotation): Promise<void>;

  /**
   * Starts an attempt at an unfinished run. Claiming one that is still `running` counts as a crash: of its running
   * children, which are queued again, or of the run itself if it has none. Metrics past the last checkpoint are
   * dropped, because those steps are about to be taken again.
   *
   * Only its `parent` can claim a child, and it can claim a cancelled one too. That rejects with `conflict` if the
   * parent's attempt is over.
   */
  claim(id: string, parent?: AttemptId): Promise<RunAttempt | undefined>;
  /** Marks a run and its children as cancelled, except those that have finished. */
  cancel(id: string): Promise<void>;
  /**
   * Queues a failed or cancelled run again. With `evenIfSucceeded` it also queues a succeeded one, which loses its
   * result. Its failed children are queued too, unless the run had only been cancelled.
   */
  requeue(id: string, options?: { evenIfSucceeded?: boolean }): Promise<void>;
  /**
   * Makes all of a change, or none: rejects with `queue_full` if it would bring the queued runs to more than `limit`.
   * Children are not counted. Such changes take turns, whichever process makes them.
   */
  withinQueueLimit<T>(limit: number, change: (store: Pick<RunStore, "create" | "requeue">) => Promise<T>): Promise<T>;
  /**
   * Deletes a finished run with its checkpoints, usage and budget. Its samples and metrics are removed later by the
   * deletion store, and its id is never reused. Returns false, and changes nothing, if the run has not finished.
   */
  remove(id: string): Promise<boolean>;

  /** Lists a run's metrics in step order. A step's number, as text, is the cursor for the steps after it. */
  metrics(id: string, page: PageRequest): Promise<Page<StepMetrics>>;
  /** Lists a run's samples in index order. An index, as text, is the cursor for the samples after it. */
  samples(id: string, page: PageRequest): Promise<Page<Sample>>;
  checkpoints(id: string, page: PageRequest): Promise<Page<Checkpoint>>;

  /** Takes a checkpoint out of its run's list. It is among the `removedCheckpoints` until it is forgotten. */
  removeCheckpoint(id: string, step: number): Promise<void>;
  /** Lists the removed checkpoints of all runs whose files may still exist. */
  removedCheckpoints(): Promise<{ run: string; checkpoint: Checkpoint }[]>;
  /** Deletes the record of a removed checkpoint, once its files are gone. */
  forgetCheckpoint(id: string, step: number): Promise<void>;
}
