export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /**
   * Calls `callback` after `ms`, and returns a function that cancels the timer. The timer does not keep the process
   * alive.
   */
  after(ms: number, callback: () => void): () => void;
}
