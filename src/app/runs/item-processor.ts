import type { Sample } from "../../domain/runs/run.ts";
import type { CachedReply } from "../../ports/reply-cache.ts";
/** Some of a run's items, as the worker that processes them sees them. */
export interface Shard<Item> {
  /** Which of the run's jobs the items need, such as the index of a pipeline's step. */
  readonly stage: number;
  readonly items: readonly Item[];
  /** Aborts when another worker takes the shard over, or this worker stops. */
  readonly signal: AbortSignal;
  /** Saves a sample durably. Like `keepReply`, it is refused once another worker has taken the shard over. */
  readonly addSample: (sample: Sample) => Promise<void>;
  readonly keepReply: (reply: CachedReply) => Promise<void>;
}

/** The models and scorers that one worker has opened to process a run's items. */
export interface ItemProcessor<Item = unknown, Output = unknown> {
  /** How many items this worker has in progress at once. */
  readonly concurrency: number;
  /** Returns a task for each item, in order. A worker that had the shard before may have done some of the work. */
  tasksOf(shard: Shard<Item>): Promise<(() => Promise<Output>)[]>;
  close(): Promise<void>;
}

/** Gets a run's items processed, by this process alone or by all the workers that share its database. */
export interface Dispatcher {
  /** Yields each item's output, in the items' order. One stage's outputs can be the next one's items, as they come. */
  map<Output>(stage: number, items: AsyncIterable<unknown>): AsyncIterable<Output>;
  /** Processes items that have no output, and so need not finish in order. */
  forEach(items: Iterable<unknown>): Promise<void>;
  /** Resolves once no task is running. A stream of items that could block must have been stopped first. */
  stop(): Promise<void>;
}

export interface DispatchOptions {
  readonly signal: AbortSignal;
  /** Called with the number of `forEach` items that all the workers together have finished. */
  onProgress?(done: number): Promise<void>;
}

/** A shard holds half as many items as a worker has slots, so that all workers finish within one call of each other. */
export function shardSize({ concurrency }: ItemProcessor): number {
  return Math.ceil(concurrency / 2);
}
