import type { Call } from "../../../../domain/data/pipelines/row.ts";
import { toDollars, toNanodollars } from "../../../../domain/models/calls/usage.ts";

/** Adds up the replies behind a run's rows. */
export class ReplyTally {
  /** Costs are in nanodollars, and NaN once one is unknown. */
  private readonly tally = { calls: 0, reused: 0, cost: 0, reusedCost: 0 };

  constructor(private readonly run: string) {}

  /** `worth` is the cost had nothing been reused. */
  get totals(): { calls: number; reused: number; cost: number | null; worth: number | null } {
    const { calls, reused, cost, reusedCost } = this.tally;
    const known = (nanodollars: number): number | null => (Number.isNaN(nanodollars) ? null : toDollars(nanodollars));
    return { calls, reused, cost: known(cost), worth: known(cost + reusedCost) };
  }

  count({ run, cost }: Call): void {
    const reused = run !== this.run;
    this.tally.calls++;
    if (reused) this.tally.reused++;
    this.tally[reused ? "reusedCost" : "cost"] += cost === null ? Number.NaN : toNanodollars(cost);
  }
}
