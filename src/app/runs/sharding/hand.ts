import type { Sample } from "../../../domain/runs/run.ts";
import type { CachedReply } from "../../../ports/reply-cache.ts";

/** A part, as the worker that holds it sees it. Its writes are durable once resolved, and refused once it is lost. */
export interface Part<Item> {
  readonly stage: number;
  readonly items: readonly Item[];
  /** Aborts when the part is lost, or the worker stops. */
  readonly signal: AbortSignal;
  readonly addSample: (sample: Sample) => Promise<void>;
  readonly keepReply: (reply: CachedReply) => Promise<void>;
}

/** What one worker has opened to do a run's items: the same for the leader and for a helper. */
export interface Hand<Item = unknown, Output = unknown> {
  /** Items in progress at once, on this worker. */
  readonly concurrency: number;
  /** A task for each item, in order. An earlier holder may have done some of the work. */
  tasksOf(part: Part<Item>): Promise<(() => Promise<Output>)[]>;
  close(): Promise<void>;
}
