import type { Logger } from "pino";
import { InProcessQueue } from "../../adapters/queue/in-process-queue.ts";
import { postgresUrl } from "../../adapters/sql/open-database.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { Config } from "../config/config.ts";

/** The queue lives where the database does. */
export async function openQueue({ database, env, runs }: Config, logger: Logger): Promise<JobQueue> {
  if (database.type !== "postgres") return new InProcessQueue(runs.concurrency);
  const { BullmqQueue } = await import("../../adapters/queue/bullmq-queue.ts");
  const url = postgresUrl(database, env);
  return BullmqQueue.open({ url, concurrency: runs.concurrency, leaseMs: runs.lease_seconds * 1000 }, logger);
}
