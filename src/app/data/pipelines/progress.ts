import type { InFlightRow, PipelineCall } from "../../../domain/data/pipelines/row.ts";
import { toDollars, toNanodollars } from "../../../domain/models/calls/usage.ts";
import { PROGRESS_INTERVAL_MS, type RunContext } from "../../runs/run-context.ts";

/** Reports progress as the mean over the watched steps, in source rows: the only total known at the start. */
export class PipelineProgress {
  private watched = 0;
  private passed = 0;

  constructor(
    private readonly run: RunContext,
    private readonly total: number,
    private readonly detail: () => string,
  ) {}

  /** Stores the current progress. Errors are ignored, because the next essential write reports a failing database. */
  readonly report = (): void => {
    this.store(Math.floor(this.passed / Math.max(this.watched, 1))).catch(() => {});
  };

  /**
   * Reports progress now and again after the throttling interval. Use it for a change that no later report may follow,
   * because a report that comes right after another is dropped.
   */
  readonly reportNowAndLater = (): void => {
    setTimeout(this.report, PROGRESS_INTERVAL_MS).unref();
    this.report();
  };

  finish(): Promise<void> {
    return this.store(this.total);
  }

  watch(rows: AsyncIterable<InFlightRow>): AsyncIterable<InFlightRow> {
    this.watched++;
    return this.counted(rows);
  }

  private async *counted(rows: AsyncIterable<InFlightRow>): AsyncGenerator<InFlightRow> {
    let current: string | undefined;
    for await (const row of rows) {
      const [root] = row.id.split(".", 1);
      if (current !== undefined && root !== current) this.passed++;
      current = root;
      this.report();
      yield row;
    }
  }

  private store(done: number): Promise<void> {
    return this.run.progress({ stage: "generating", done, total: this.total, detail: this.detail() });
  }
}

/** Counts a pipeline run's model calls and adds up their cost. */
export class UsageCounter {
  /** Costs are in nanodollars, and NaN once one is unknown. */
  private readonly tally = { calls: 0, reused: 0, cost: 0, reusedCost: 0 };

  constructor(private readonly run: string) {}

  /** The totals so far. `worth` is what the calls would have cost if no reply had been reused. */
  get totals(): { calls: number; reused: number; cost: number | null; worth: number | null } {
    const { calls, reused, cost, reusedCost } = this.tally;
    const known = (nanodollars: number): number | null => (Number.isNaN(nanodollars) ? null : toDollars(nanodollars));
    return { calls, reused, cost: known(cost), worth: known(cost + reusedCost) };
  }

  count({ run, cost }: PipelineCall): void {
    const reused = run !== this.run;
    this.tally.calls++;
    if (reused) this.tally.reused++;
    this.tally[reused ? "reusedCost" : "cost"] += cost === null ? Number.NaN : toNanodollars(cost);
  }
}
