import type { Logger } from "pino";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import type { JobHandler, JobQueue } from "../../ports/job-queue.ts";
import { type BullmqJobs, type BullmqSettings, enqueue, openJobs } from "./bullmq-jobs.ts";
import { BullmqWorker } from "./bullmq-worker.ts";

/** A job queue on BullMQ, in PostgreSQL's `bullmq` schema. Any number of processes can add and take jobs. */
export class BullmqQueue implements JobQueue {
  readonly isShared = true;
  private worker: BullmqWorker | undefined;

  private constructor(
    private readonly jobs: BullmqJobs,
    private readonly settings: BullmqSettings,
    private readonly logger: Logger,
  ) {}

  static async open(settings: BullmqSettings, logger: Logger): Promise<BullmqQueue> {
    return new BullmqQueue(await withQueueErrors(() => openJobs(settings)), settings, logger);
  }

  add(id: string): Promise<void> {
    return withQueueErrors(() => enqueue(this.jobs, id));
  }

  cancel(id: string): Promise<void> {
    return withQueueErrors(async () => {
      const jobId = await this.jobs.getDeduplicationJobId(id);
      if (!jobId || (await this.jobs.remove(jobId))) return;
      // The job is active, so flag it as cancelled. Its worker polls for the flag.
      const job = await this.jobs.getJob(jobId);
      await job?.updateData({ cancelledAttempt: job.attemptsStarted }).catch(async (error: unknown) => {
        if (await this.jobs.getJob(jobId)) throw error;
      });
    });
  }

  askToStop(id: string): Promise<boolean> {
    return withQueueErrors(async () => {
      const jobId = await this.jobs.getDeduplicationJobId(id);
      const job = jobId ? await this.jobs.getJob(jobId) : undefined;
      if (!job || !(await job.isActive()) || job.data.askedAttempt === job.attemptsStarted) return false;
      await job.updateData({ ...job.data, askedAttempt: job.attemptsStarted });
      return true;
    });
  }

  async pending(): Promise<Set<string>> {
    const jobs = await withQueueErrors(() => this.jobs.getJobs(["waiting", "active"]));
    // A job that ends during the call leaves an empty slot in the list.
    return new Set(jobs.filter(Boolean).map((job) => job.name));
  }

  async isAttended(): Promise<boolean> {
    return (await withQueueErrors(() => this.jobs.getWorkersCount())) > 0;
  }

  work(handler: JobHandler): Promise<void> {
    const worker = new BullmqWorker(this.jobs, handler, this.settings, this.logger);
    this.worker = worker;
    return withQueueErrors(() => worker.start());
  }

  async drain(): Promise<void> {
    await this.worker?.drain();
  }

  async close(): Promise<void> {
    this.worker?.abort();
    await this.drain();
    await this.jobs.close();
  }
}

async function withQueueErrors<T>(call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (cause) {
    const message = `The job queue in PostgreSQL failed (${messageOf(cause)}). Check the database, then try again.`;
    const diskFull = asDiskFull(cause, ["53100"], "PostgreSQL's disk is full");
    throw diskFull ?? new TunesmithError("storage_unavailable", message, { cause });
  }
}
