export interface PoolCall {
  /** A function in `src/app/process-pool/pooled-functions.ts`. */
  readonly name: string;
  readonly args: readonly unknown[];
  /** The time limit starts when a process starts the function, so waiting for a free process does not count. */
  readonly timeoutMs: number;
}

/** Runs functions in other processes, so that slow input cannot keep the service from answering. */
export interface ProcessPool {
  /**
   * Resolves with the function's result, or undefined if it ran out of time. Rejects with the function's own error, or
   * with `too_large` if its process ran out of memory. Calls of one `group` run one at a time, so that one slow pattern
   * or model never takes every process. A call that is still waiting when `signal` aborts is not made.
   */
  run(call: PoolCall, options: { group: string; signal?: AbortSignal }): Promise<{ result: unknown } | undefined>;
}
