import type { ErrorCode } from "../domain/errors.ts";
import type { Sample } from "../domain/runs/run.ts";
import type { CachedReply } from "./reply-cache.ts";
import type { AttemptId } from "./run-store.ts";

/** Some of a run's items, for any worker to take. Items and their outputs are JSON. */
export interface NewShard {
  /** Unique within the attempt. */
  readonly position: number;
  /** Which of the run's jobs its items need. */
  readonly stage: number;
  readonly items: readonly unknown[];
}

export interface ShardError {
  readonly code: ErrorCode | "internal";
  readonly message: string;
}

export interface ShardState {
  readonly position: number;
  /** How many of its items are done, as its holder last said. */
  readonly done: number;
  readonly finished: boolean;
  readonly error: ShardError | null;
}

/**
 * The sole right to work on a part. Every write rejects with `conflict` once the part has ended or been taken again, or
 * its attempt is over. A lease that has lapsed is good until somebody takes the part.
 */
export interface ShardLease extends NewShard {
  /** `until` is in milliseconds since 1970. One in the past gives the part back. */
  renew(until: number, done: number): Promise<void>;
  /** As the attempt's own. */
  addSamples(samples: readonly Sample[]): Promise<void>;
  /** As the reply cache's `put`. */
  keepReplies(replies: readonly CachedReply[]): Promise<void>;
  /** With an output for each item, in order. */
  finish(outputs: readonly unknown[]): Promise<void>;
  /** With an error that must end the run. Nobody takes the part again. */
  fail(error: ShardError): Promise<void>;
}

/** Where the attempt that leads a run, and the workers that help it, share out its work. */
export interface ShardStore {
  offer(attempt: AttemptId, part: NewShard): Promise<void>;
  /** The running attempts that have a part to take, the oldest run first. */
  needingWorkers(now: number): Promise<AttemptId[]>;
  /**
   * A part that nobody holds: of the last stage that has one, the first. Rejects with `conflict` once the attempt is
   * over.
   */
  take(attempt: AttemptId, now: number, until: number): Promise<ShardLease | undefined>;
  /** The parts that have been taken, in order. Rejects with `conflict` once the attempt is over. */
  survey(attempt: AttemptId): Promise<ShardState[]>;
  /** Removes a finished part, and gives its outputs. Rejects with `conflict` if there is none such. */
  collect(attempt: AttemptId, position: number): Promise<unknown[]>;
  /** Removes the parts of this attempt and of earlier ones. No write under their leases lands after it resolves. */
  clear(attempt: AttemptId): Promise<void>;
}
