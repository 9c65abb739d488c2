import { createPostgresBackend, type PostgresPoolConfig, Queue } from "bullmq";

export const QUEUE_NAME = "runs";

export interface BullmqSettings {
  readonly url: string;
  readonly concurrency: number;
  /** A worker that is silent for this long is presumed dead. */
  readonly leaseMs: number;
}

export interface JobData {
  /** The BullMQ attempt that was cancelled. A later attempt, started after its worker died, is not affected. */
  readonly cancelledAttempt?: number;
  /** The BullMQ attempt that was asked to stop. */
  readonly askedAttempt?: number;
}

export type BullmqJobs = Awaited<ReturnType<typeof openJobs>>;

export function connectionTo(url: string): PostgresPoolConfig {
  return { connectionString: url, max: 2, keepAlive: true, connectionTimeoutMillis: 10_000, query_timeout: 30_000 };
}

/** Connects to the queue, and creates BullMQ's tables if they do not exist. */
export async function openJobs({ url }: BullmqSettings) {
  const connection = { ...connectionTo(url), migrate: true };
  const jobs = new Queue(QUEUE_NAME, { connection }, createPostgresBackend);
  // This event only means that an idle connection was lost. The next call reconnects, or reports why it cannot.
  jobs.on("error", () => {});
  try {
    await jobs.waitUntilReady();
    return jobs;
  } catch (error) {
    await jobs.close();
    throw error;
  }
}

/** The run id is the job's name and its deduplication key. BullMQ gives the job a new id of its own each time. */
export async function enqueue(jobs: BullmqJobs, id: string, { first = false } = {}): Promise<void> {
  await jobs.add(id, {} satisfies JobData, {
    deduplication: { id, keepLastIfActive: true },
    lifo: first,
    removeOnComplete: true,
    removeOnFail: true,
  });
}
