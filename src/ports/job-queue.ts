/**
 * Resolves when the job is over, however it went. Stops early once `signal` aborts. Once `askedToStop` aborts, it may
 * save its work first.
 */
export type JobHandler = (id: string, signal: AbortSignal, askedToStop: AbortSignal) => Promise<void>;

/**
 * Jobs are bare ids: their state lives in a store, so handling one twice is harmless. One id is handled by one worker
 * at a time, unless that worker was presumed dead.
 */
export interface JobQueue {
  /** Whether other processes can work on it too. */
  readonly isShared: boolean;
  /**
   * Jobs start in order. Adding one that is waiting does nothing. One that is being handled is handled once more
   * afterwards, because its handler may already have had its last look at the store.
   */
  add(id: string): Promise<void>;
  /** Drops a waiting job, or aborts its handler, in whichever process that runs. */
  cancel(id: string): Promise<void>;
  /** Tells the job's handler, in whichever process that runs. False if it has none, or has been asked already. */
  askToStop(id: string): Promise<boolean>;
  /** The jobs that are waiting or being handled. */
  pending(): Promise<Set<string>>;
  /** Whether any process is working on this queue. */
  isAttended(): Promise<boolean>;
  /** Resolves once this process is taking jobs. */
  work(handler: JobHandler): Promise<void>;
  /** Starts no more jobs here, and waits for the handlers. A queue that outlives the process keeps their jobs. */
  drain(): Promise<void>;
  /** Aborts the handlers, and drains. */
  close(): Promise<void>;
}
