const SLICE_MS = 10;

/** Lets a long calculation share the event loop: `if (slice.isOver) await slice.next()`, between small pieces of it. */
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

/** Resolves once waiting requests have had their turn. */
export function yieldToRequests(): Promise<void> {
  return new Promise((resume) => setImmediate(resume));
}

const BUSY_MS = 20;

/** When the first piece of work began in this turn of the event loop. */
let busySince: number | undefined;

/** Does a short piece of work now, or in a later turn if such pieces have already kept requests waiting. */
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

/** The same items, with a pause for other requests whenever the loop that reads them has been busy for a while. */
export async function* withPauses<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
  for await (const item of items) yield await whenEventLoopIsFree(() => item);
}
