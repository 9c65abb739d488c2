import type { UsageEntry } from "../domain/models/calls/usage.ts";
import type { Page, PageRequest } from "../domain/page.ts";

export interface UsageFilter {
  readonly run_id?: string;
  readonly model?: string;
}

/** A hold on part of a run's budget. `amount` is the most that one model call can cost, in nanodollars. */
export interface BudgetReservation {
  readonly id: string;
  readonly runId: string;
  readonly amount: number;
}

export interface UsageStore {
  /** Adds each entry to the totals of its run and model. */
  add(entries: readonly UsageEntry[]): Promise<void>;
  /** Lists the usage totals by run and model, newest first. */
  list(filter: UsageFilter, page: PageRequest): Promise<Page<UsageEntry>>;
  /**
   * Atomically reserves part of a run's budget. If that would exceed `cap`, returns `busy` while any live reservation
   * may still be refunded, or else `spent`. A reservation not renewed for `LEASE_MS` stays charged but is not live.
   */
  reserve(reservation: BudgetReservation, cap: number): Promise<"reserved" | "busy" | "spent">;
  renew(reservation: BudgetReservation): Promise<void>;
  /** Replaces the reserved amount with the real charge, even past the cap or the lease. Later calls do nothing. */
  settle(reservation: BudgetReservation, charged: number): Promise<void>;
}
