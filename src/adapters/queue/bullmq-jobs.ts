import { createPostgresBackend, type PostgresPoolConfig, Queue } from "bullmq";

export const QUEUE_NAME = "runs";

export interface BullmqSettings {
  readonly url: string;
  readonly concurrency: number;
  /** A worker that is silent for this long is presumed dead. */
  readonly leaseMs: number;
}

export interface JobData {
  /** Which start of the job was cancelled. A later start, after its worker died, is not. */
  readonly cancelledAttempt?: number;
  /** Likewise, which start was asked to stop. */
  readonly askedAttempt?: number;
}

export type BullmqJobs = Awaited<ReturnType<typeof openJobs>>;

export function connectionTo(url: string): PostgresPoolConfig {
  return { connectionString: url, max: 2, keepAlive: true, connectionTimeoutMillis: 10_000, query_timeout: 30_000 };
}

/** Makes BullMQ's tables if there are none. */
export async function openJobs({ url }: BullmqSettings) {
  const connection = { ...connectionTo(url), migrate: true };
  const jobs = new Queue(QUEUE_NAME, { connection }, createPostgresBackend);
  // An idle connection was lost. The next call opens another, or says why it cannot.
  jobs.on("error", () => {});
  try {
    await jobs.waitUntilReady();
    return jobs;
  } catch (error) {
    await jobs.close();
    throw error;
  }
}

/** Our id is the job's name and its key for deduplication. BullMQ's own id is new each time. */
export async function enqueue(jobs: BullmqJobs, id: string, { first = false } = {}): Promise<void> {
  await jobs.add(id, {} satisfies JobData, {
    deduplication: { id, keepLastIfActive: true },
    lifo: first,
    removeOnComplete: true,
    removeOnFail: true,
  });
}
