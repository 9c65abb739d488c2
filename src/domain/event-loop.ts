const SLICE_MS = 10;

/** Keeps a long calculation from blocking requests. Between steps, call `if (slice.isOver) await slice.next()`. */
export class TimeSlice {
  private began = performance.now();

  get isOver(): boolean {
    return performance.now() - this.began >= SLICE_MS;
  }

  async next(): Promise<void> {
    await yieldToRequests();
    this.began = performance.now();
  }
}

/** Like `items.map`, but lets other requests run in between. */
export async function mapWithPauses<T, U>(items: readonly T[], convert: (item: T, index: number) => U): Promise<U[]> {
  const slice = new TimeSlice();
  const converted: U[] = [];
  for (const item of items) {
    converted.push(convert(item, converted.length));
    if (slice.isOver) await slice.next();
  }
  return converted;
}

/** Resolves in the next iteration of the event loop, so that pending requests are served first. */
export function yieldToRequests(): Promise<void> {
  return new Promise((resume) => setImmediate(resume));
}

const BUSY_MS = 20;

/** When the first `whenEventLoopIsFree` task of the current event-loop iteration started. */
let busySince: number | undefined;

/**
 * Runs a short task now, or in a later event-loop iteration if such tasks have already blocked the current one for
 * `BUSY_MS`. Unlike a `TimeSlice`, the time budget is shared by all callers.
 */
export async function whenEventLoopIsFree<T>(work: () => T): Promise<T> {
  while (busySince !== undefined && performance.now() - busySince > BUSY_MS) await yieldToRequests();
  if (busySince === undefined) {
    busySince = performance.now();
    setImmediate(() => {
      busySince = undefined;
    });
  }
  return work();
}

/** Yields the items unchanged, and lets other requests run whenever the consumer has blocked the event loop. */
export async function* withPauses<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
  for await (const item of items) yield await whenEventLoopIsFree(() => item);
}
