/** Waits until woken or failed, or rejects with the signal's reason. `start` returns the way to call the wait off. */
export function abortable(
  signal: AbortSignal | undefined,
  start: (wake: () => void, fail: (error: unknown) => void) => () => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      callOff();
      reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort, { once: true });
    const callOff = start(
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

/** First come, first served, so that small calls cannot starve a large one. */
export class WaitQueue {
  private readonly waiting = new Set<{ take: () => boolean; wake: () => void }>();

  /** Resolves once `take`, which is only tried at the front of the line, has returned true. */
  join(take: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    return abortable(signal, (wake) => {
      const waiter = { take, wake };
      this.waiting.add(waiter);
      this.advance();
      return () => {
        this.waiting.delete(waiter);
        // Not at once: those behind may be cancelled by the same event.
        queueMicrotask(() => this.advance());
      };
    });
  }

  /** To be called whenever room may have come free. */
  advance(): void {
    for (const waiter of this.waiting) {
      if (!waiter.take()) return;
      this.waiting.delete(waiter);
      waiter.wake();
    }
  }
}
