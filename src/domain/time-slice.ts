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
