/**
 * Processes up to `concurrency` items at once. The first failure aborts the other items, and is thrown only after they
 * have all stopped, so that no work outlives the call.
 */
export async function forEachConcurrently<T>(
  items: AsyncGenerator<T> | IterableIterator<T>,
  { concurrency, signal }: { concurrency: number; signal: AbortSignal },
  work: (item: T, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const failure = new AbortController();
  const worker = async (): Promise<void> => {
    // Each worker gets its own signal, because Node warns of a leak when one signal has many listeners.
    const stop = AbortSignal.any([signal, failure.signal]);
    for await (const item of items) {
      stop.throwIfAborted();
      await work(item, stop).catch((error) => failure.abort(error));
    }
  };
  await Promise.all(Array.from({ length: concurrency }, () => worker().catch((error) => failure.abort(error))));
  failure.signal.throwIfAborted();
}
