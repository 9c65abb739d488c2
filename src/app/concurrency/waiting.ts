/** Waits for `start` to call `wake` or `fail`, or for an abort. `start` returns a function to cancel the wait. */
export function abortable(
  signal: AbortSignal | undefined,
  start: (wake: () => void, fail: (error: unknown) => void) => () => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      cancelWait();
      reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort, { once: true });
    const cancelWait = start(
      () => {
        signal?.removeEventListener("abort", abort);
        resolve();
      },
      (error) => {
        signal?.removeEventListener("abort", abort);
        reject(error);
      },
    );
  });
}

/** A first-in, first-out queue of callers waiting for capacity, so that small calls cannot starve large ones. */
export class WaitQueue {
  private readonly waiting = new Set<{ take: () => boolean; wake: () => void }>();

  /** Resolves once `take` has returned true. `take` is called only while its caller is at the front of the queue. */
  join(take: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    return abortable(signal, (wake) => {
      const waiter = { take, wake };
      this.waiting.add(waiter);
      this.advance();
      return () => {
        this.waiting.delete(waiter);
        // Advance in a microtask, because the same abort event may also cancel the waiters further back.
        queueMicrotask(() => this.advance());
      };
    });
  }

  /** Wakes the waiters that now fit. Call this whenever capacity may have been freed. */
  advance(): void {
    for (const waiter of this.waiting) {
      if (!waiter.take()) return;
      this.waiting.delete(waiter);
      waiter.wake();
    }
  }
}
