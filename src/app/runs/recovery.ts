import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { listAll } from "../../domain/page.ts";
import type { Run, RunStatus } from "../../domain/runs/run.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";

/**
 * Queues the unfinished runs that have no job. They arise when a process dies between storing a run and queueing it.
 * A child run never has a job, because its parent carries it on.
 */
@injectable()
export class RunRecovery {
  private timer: NodeJS.Timeout | undefined;
  private looking: Promise<void> | undefined;

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.queue) private readonly queue: JobQueue,
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Looks for runs without a job now, and then once every `runs.lease_seconds`. */
  async start(): Promise<void> {
    await this.queueRunsWithoutJob();
    this.timer = setInterval(() => {
      this.looking ??= this.queueRunsWithoutJob()
        .catch((err) => this.logger.warn({ err }, "could not look for runs without a job"))
        .finally(() => {
          this.looking = undefined;
        });
    }, this.config.runs.lease_seconds * 1000).unref();
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.looking;
  }

  /** Queues interrupted runs before waiting ones, oldest first. A duplicate job is harmless, so this needs no lock. */
  private async queueRunsWithoutJob(): Promise<void> {
    const withStatus = async (status: RunStatus): Promise<Run[]> =>
      (await listAll((page) => this.store.list({ status, parent: null }, page))).reverse();
    const unfinished = [...(await withStatus("running")), ...(await withStatus("queued"))];
    const pending = await this.queue.pending();
    for (const { id } of unfinished) if (!pending.has(id)) await this.queue.add(id);
  }
}
