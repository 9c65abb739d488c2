import type { InFlightRow, PipelineCall } from "../../../domain/data/pipelines/row.ts";
import { toDollars, toNanodollars } from "../../../domain/models/calls/usage.ts";
import { PROGRESS_INTERVAL_MS, type RunContext } from "../../runs/run-context.ts";

/** A run's progress in source rows, the one total that is known at the start. It is the mean over the watched steps. */
export class PipelineProgress {
  private watched = 0;
  private passed = 0;

  constructor(
    private readonly run: RunContext,
    private readonly total: number,
    private readonly detail: () => string,
  ) {}

  /** If the store is failing, the next write that matters will say so. */
  readonly report = (): void => {
    this.store(Math.floor(this.passed / Math.max(this.watched, 1))).catch(() => {});
  };

  /** For news that no later report may follow, and that would be dropped if it came right after another. */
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

/** Adds up the replies behind a run's rows. */
export class UsageCounter {
  /** Costs are in nanodollars, and NaN once one is unknown. */
  private readonly tally = { calls: 0, reused: 0, cost: 0, reusedCost: 0 };

  constructor(private readonly run: string) {}

  /** `worth` is the cost had nothing been reused. */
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
