/**
 * Keeps `concurrency` items in progress. The first failure aborts the rest, and is thrown only once they have
 * all stopped, so that no work outlives the call.
 */
export async function forEachConcurrently<T>(
  items: AsyncGenerator<T> | IterableIterator<T>,
  { concurrency, signal }: { concurrency: number; signal: AbortSignal },
  work: (item: T, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const failure = new AbortController();
  const lane = async (): Promise<void> => {
    // A signal each, since Node takes many listeners on one for a leak.
    const stop = AbortSignal.any([signal, failure.signal]);
    for await (const item of items) {
      stop.throwIfAborted();
      await work(item, stop).catch((error) => failure.abort(error));
    }
  };
  await Promise.all(Array.from({ length: concurrency }, () => lane().catch((error) => failure.abort(error))));
  failure.signal.throwIfAborted();
}
