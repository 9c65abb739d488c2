/**
 * Processes one job, and resolves when it has ended, whatever the outcome. When `signal` aborts it must stop at once.
 * When `askedToStop` aborts it may save its work first.
 */
export type JobHandler = (id: string, signal: AbortSignal, askedToStop: AbortSignal) => Promise<void>;

/**
 * A queue of job ids. A job's state lives in a store, so handling one twice is harmless. Only one worker handles an id
 * at a time, unless that worker was presumed dead.
 */
export interface JobQueue {
  /** Whether other processes can take jobs from this queue too. */
  readonly isShared: boolean;
  /**
   * Jobs start in the order they were added. Adding a waiting job does nothing. Adding an active job runs it once more
   * afterwards, because its handler may already have read the store for the last time.
   */
  add(id: string): Promise<void>;
  /** Drops a waiting job, or aborts its handler, in whichever process that runs. */
  cancel(id: string): Promise<void>;
  /** Aborts the handler's `askedToStop`, in whichever process it runs. False if it is not active or already asked. */
  askToStop(id: string): Promise<boolean>;
  /** The jobs that are waiting or being handled. */
  pending(): Promise<Set<string>>;
  /** Whether any process is working on this queue. */
  isAttended(): Promise<boolean>;
  /** Resolves once this process is taking jobs. */
  work(handler: JobHandler): Promise<void>;
  /** Stops taking jobs in this process and waits for the active handlers. A persistent queue keeps their jobs. */
  drain(): Promise<void>;
  /** Aborts the active handlers, then drains the queue. */
  close(): Promise<void>;
}
