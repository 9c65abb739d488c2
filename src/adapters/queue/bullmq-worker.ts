import { setTimeout as pause } from "node:timers/promises";
import {
  createPostgresBackend,
  type Job,
  type PostgresConnectionOptions,
  type PostgresQueueBackend,
  Worker,
} from "bullmq";
import type { Logger } from "pino";
import { messageOf } from "../../domain/errors.ts";
import type { JobHandler } from "../../ports/job-queue.ts";
import {
  type BullmqJobs,
  type BullmqSettings,
  connectionTo,
  enqueue,
  type JobData,
  QUEUE_NAME,
} from "./bullmq-jobs.ts";

/** How often a worker polls for jobs that another process has cancelled. */
const WATCH_MS = 500;
const RETRY_MS = 1000;
/** The least time between logged errors, because BullMQ reports every failed retry during an outage. */
const LOG_INTERVAL_MS = 10_000;

type PostgresWorker = Worker<JobData, void, string, PostgresQueueBackend, number, PostgresConnectionOptions>;

/** Handles jobs in this process, and puts the jobs of dead workers back in the queue. */
export class BullmqWorker {
  private readonly worker: PostgresWorker;
  private readonly handling = new Map<Job<JobData>, { controller: AbortController; asked: AbortController }>();
  private readonly drained = new AbortController();
  private watching: Promise<void> | undefined;
  private isDraining = false;
  private loggedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly jobs: BullmqJobs,
    private readonly handler: JobHandler,
    private readonly settings: BullmqSettings,
    private readonly logger: Logger,
  ) {
    const options = {
      connection: connectionTo(settings.url),
      autorun: false,
      concurrency: settings.concurrency,
      lockDuration: settings.leaseMs,
      lockRenewTime: settings.leaseMs / 4,
      runRetryDelay: RETRY_MS,
      // BullMQ's own check for stalled jobs is off: `watch` looks for dead workers, and the run store counts crashes.
      skipStalledCheck: true,
      stalledInterval: settings.leaseMs / 8,
      maxStalledCount: 2 ** 30,
    };
    this.worker = new Worker(QUEUE_NAME, (job) => this.handle(job), options, createPostgresBackend);
    this.worker.on("error", (error) => this.report(error));
  }

  async start(): Promise<void> {
    await this.worker.waitUntilReady();
    this.worker.run().catch((error) => this.report(error));
    this.watching = this.watch();
  }

  abort(): void {
    for (const { controller } of this.handling.values()) controller.abort();
  }

  async drain(): Promise<void> {
    this.isDraining = true;
    await this.worker.close();
    this.drained.abort();
    await this.watching;
  }

  private async handle(job: Job<JobData>): Promise<void> {
    const [controller, asked] = [new AbortController(), new AbortController()];
    this.handling.set(job, { controller, asked });
    try {
      if (!this.isDraining) await this.handler(job.name, controller.signal, asked.signal);
    } finally {
      this.handling.delete(job);
    }
    // The handler may have stopped early because of the drain, so queue the job again.
    if (this.isDraining) await enqueue(this.jobs, job.name, { first: true });
  }

  /**
   * Polls for cancelled jobs and dead workers. No lease can be renewed while the database is unavailable, so every
   * worker looks dead when it returns. After such a gap, and at startup, workers get a grace period to renew theirs.
   */
  private async watch(): Promise<void> {
    const { signal } = this.drained;
    const grace = this.settings.leaseMs / 2;
    let answeredAt = performance.now();
    let steadySince = answeredAt;
    while (!signal.aborted) {
      try {
        await this.abortLost();
        const activeAnywhere = await this.jobs.getActiveCount();
        const now = performance.now();
        if (now - answeredAt > grace) steadySince = now;
        answeredAt = now;
        if (activeAnywhere > 0 && now - steadySince > grace && !this.isDraining) await this.reclaim();
      } catch (error) {
        this.report(error);
      }
      await pause(Math.min(WATCH_MS, grace / 4), undefined, { signal }).catch(() => {});
    }
  }

  /** Stops the jobs that were cancelled, asked to stop, or given to another worker. */
  private async abortLost(): Promise<void> {
    for (const [job, { controller, asked }] of [...this.handling]) {
      const stored = await this.jobs.getJob(job.id ?? "");
      const isOurs = stored?.attemptsStarted === job.attemptsStarted && (await job.isActive());
      if (!isOurs || stored.data.cancelledAttempt === job.attemptsStarted) controller.abort();
      else if (stored.data.askedAttempt === job.attemptsStarted) asked.abort();
    }
  }

  /** Requeues the jobs of dead workers. They go to the front, because they have already waited their turn. */
  private async reclaim(): Promise<void> {
    for (const id of await this.worker.getBackend().moveStalledJobsToWait()) {
      const job = await this.jobs.getJob(id);
      this.logger.warn({ job: job?.name }, "a worker is presumed dead, and its job was queued again");
      await job?.changePriority({ lifo: true });
    }
  }

  private report(error: unknown): void {
    if (performance.now() - this.loggedAt < LOG_INTERVAL_MS) return;
    this.loggedAt = performance.now();
    // Log only the message: pg attaches its whole client to the error, including the session's secret.
    this.logger.warn({ reason: messageOf(error) }, "a call to the job queue failed");
  }
}
