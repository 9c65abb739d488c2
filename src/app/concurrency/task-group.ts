import { setMaxListeners } from "node:events";
import { Readable } from "node:stream";
import { withPauses } from "../../domain/event-loop.ts";

/** Tasks that run concurrently, and that all stop when the first of them fails. */
export class TaskGroup {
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
    const results = Readable.from(items).map((item: T) => this.run(() => work(item)), { concurrency: width });
    for await (const some of withPauses<readonly U[]>(results)) yield* some;
  }

  /** Aborts the tasks and waits for them to end, so that none outlives its caller. */
  async stop(): Promise<void> {
    this.halt.abort();
    await Promise.allSettled(this.pending);
  }

  /** Runs one task of the group. If it fails, `signal` aborts for all the others. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    this.signal.throwIfAborted();
    const task = work();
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
