import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import type { UsageCounts } from "../../domain/models/calls/usage.ts";
import { runStatusSchema } from "../../domain/runs/run.ts";
import { kindNameSchema } from "../../domain/runs/spec-schemas.ts";
import type { Clock } from "../../ports/clock.ts";
import type { RunCounts, RunStore } from "../../ports/run-store.ts";
import { CallPipeline } from "../models/calls/call-pipeline.ts";
import { RunEvents } from "../runs/run-events.ts";
import { TOKENS } from "../tokens.ts";
import { withProbeTimeout } from "./probe-timeout.ts";

export interface MetricsSnapshot {
  /** Run counts from the database. Omitted while it is unavailable, so that the other metrics are still reported. */
  readonly stored?: { readonly runs: RunCounts["counts"]; readonly longestWaitMs: number };
  readonly activeJobs: number;
  readonly openStreams: number;
  /** Model usage by provider, since this process started. */
  readonly usage: ReadonlyMap<string, UsageCounts>;
}

/** Collects the figures that the /metrics endpoint reports. */
@injectable()
export class ServiceMetrics {
  private activeJobs = 0;

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(RunEvents) private readonly events: RunEvents,
    @inject(CallPipeline) private readonly calls: CallPipeline,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Counts a queue job as active in the service's metrics until it ends. */
  watch(job: Promise<void>): Promise<void> {
    this.activeJobs++;
    return job.finally(() => this.activeJobs--);
  }

  async snapshot(): Promise<MetricsSnapshot> {
    const stored = await this.stored().catch((err) => void this.logger.warn({ err }, "runs were not counted"));
    return { stored, activeJobs: this.activeJobs, openStreams: this.events.open, usage: this.calls.totals };
  }

  private async stored(): Promise<MetricsSnapshot["stored"]> {
    const { counts, queuedSince } = await withProbeTimeout(this.store.census(), this.clock);
    // Include the zero counts, so that an alert can detect the increase to the first failed run.
    const runs = kindNameSchema.options.flatMap((kind) =>
      runStatusSchema.options.map(
        (status) => counts.find((each) => each.kind === kind && each.status === status) ?? { kind, status, count: 0 },
      ),
    );
    return { runs, longestWaitMs: queuedSince ? Math.max(0, this.clock.now() - Date.parse(queuedSince)) : 0 };
  }
}
