import { setMaxListeners } from "node:events";
import { Readable } from "node:stream";
import { withPauses } from "../../../../domain/event-loop.ts";

/** Concurrent work on streams of rows, which the first failure stops as a whole. */
export class Lanes {
  readonly signal: AbortSignal;
  private readonly halt = new AbortController();
  private readonly pending = new Set<Promise<unknown>>();

  constructor(
    /** How many items each stream may have in progress. */
    private readonly width: number,
    signal: AbortSignal,
  ) {
    this.signal = AbortSignal.any([signal, this.halt.signal]);
    setMaxListeners(0, this.signal);
  }

  /** Results come in the order of their items, whatever order they finish in. */
  async *flatMap<T, U>(
    items: AsyncIterable<T>,
    work: (item: T) => Promise<readonly U[]>,
    width = this.width,
  ): AsyncGenerator<U> {
    const results = Readable.from(items).map((item: T) => this.start(item, work), { concurrency: width });
    for await (const some of withPauses<readonly U[]>(results)) yield* some;
  }

  /** So that no work outlives the run's attempt. */
  async stop(): Promise<void> {
    this.halt.abort();
    await Promise.allSettled(this.pending);
  }

  private async start<T, U>(item: T, work: (item: T) => Promise<U>): Promise<U> {
    this.signal.throwIfAborted();
    const task = work(item);
    this.pending.add(task);
    try {
      return await task;
    } catch (error) {
      this.halt.abort(error);
      throw this.signal.reason;
    } finally {
      this.pending.delete(task);
    }
  }
}
