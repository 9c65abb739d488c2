import { setImmediate as nextTurn } from "node:timers/promises";

const BUSY_MS = 20;

/** When the first piece of work began in this turn of the event loop. */
let busySince: number | undefined;

/** Does a short piece of work now, or in a later turn if such pieces have already kept requests waiting. */
export async function whenEventLoopIsFree<T>(work: () => T): Promise<T> {
  while (busySince !== undefined && performance.now() - busySince > BUSY_MS) await nextTurn();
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
