import type { ErrorCode } from "../domain/errors.ts";
import type { Sample } from "../domain/runs/run.ts";
import type { CachedReply } from "./reply-cache.ts";
import type { AttemptId } from "./run-store.ts";

/** Some of a run's items, for any worker to take. Items and their outputs are JSON. */
export interface NewShard {
  /** The shard's number, which is unique within the attempt. */
  readonly position: number;
  /** Which of the run's jobs the items need, such as the index of a pipeline's step. */
  readonly stage: number;
  readonly items: readonly unknown[];
}

export interface ShardError {
  readonly code: ErrorCode | "internal";
  readonly message: string;
}

export interface ShardState {
  readonly position: number;
  /** How many of the shard's items are done, as its worker last reported. */
  readonly done: number;
  readonly finished: boolean;
  readonly error: ShardError | null;
}

/**
 * One worker's exclusive right to process a shard. Every write rejects with `conflict` once the shard has ended or been
 * taken over, or its attempt is over. An expired lease still works until another worker takes the shard.
 */
export interface ShardLease extends NewShard {
  /** Extends the lease to `until`, in milliseconds since 1970. A time in the past releases the shard. */
  renew(until: number, done: number): Promise<void>;
  /** Saves samples of the run, as `RunAttempt.addSamples` does. */
  addSamples(samples: readonly Sample[]): Promise<void>;
  /** Saves model replies, as `ReplyCache.put` does. */
  keepReplies(replies: readonly CachedReply[]): Promise<void>;
  /** Ends the shard, with an output for each item, in order. */
  finish(outputs: readonly unknown[]): Promise<void>;
  /** Ends the shard with an error that must end the run. No worker takes it again. */
  fail(error: ShardError): Promise<void>;
}

/** Holds the shards through which several workers share the work of one run. */
export interface RunShardStore {
  offer(attempt: AttemptId, shard: NewShard): Promise<void>;
  /** Lists the running attempts that have a shard free to take, the oldest run first. */
  needingWorkers(now: number): Promise<AttemptId[]>;
  /** Leases the first free shard of the latest stage that has one. Rejects with `conflict` once the attempt is over. */
  take(attempt: AttemptId, now: number, until: number): Promise<ShardLease | undefined>;
  /** Lists the progress of a run's shards that workers have taken. Rejects with `conflict` once the attempt is over. */
  states(attempt: AttemptId): Promise<ShardState[]>;
  /** Removes a finished shard, and returns its outputs. Rejects with `conflict` if there is no such shard. */
  collect(attempt: AttemptId, position: number): Promise<unknown[]>;
  /** Removes the shards of this attempt and of earlier ones. Their leases can write nothing after this resolves. */
  clear(attempt: AttemptId): Promise<void>;
}
