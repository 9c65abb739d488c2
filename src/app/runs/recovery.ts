import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { collect, paged } from "../../domain/page.ts";
import type { Run, RunStatus } from "../../domain/runs/run.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";

/** A run is stored and then queued, and a process can die between the two. This finds the runs that have no job. */
@injectable()
export class Recovery {
  private timer: NodeJS.Timeout | undefined;
  private looking: Promise<void> | undefined;

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.queue) private readonly queue: JobQueue,
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Looks now, and once in every lease from now on. */
  async start(): Promise<void> {
    await this.queueStranded();
    this.timer = setInterval(() => {
      this.looking ??= this.queueStranded()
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

  /** The interrupted runs first, and the oldest first. A job too many is harmless, so this needs no lock. */
  private async queueStranded(): Promise<void> {
    const withStatus = async (status: RunStatus): Promise<Run[]> =>
      (await collect(paged((page) => this.store.list({ status }, page)))).reverse();
    const unfinished = [...(await withStatus("running")), ...(await withStatus("queued"))];
    const pending = await this.queue.pending();
    for (const { id } of unfinished) if (!pending.has(id)) await this.queue.add(id);
  }
}
