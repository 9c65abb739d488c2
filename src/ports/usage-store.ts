import type { UsageEntry } from "../domain/models/calls/usage.ts";
import type { Page, PageRequest } from "../domain/page.ts";

export interface UsageFilter {
  readonly run_id?: string;
  readonly model?: string;
}

/** The most that one call can cost, in nanodollars. */
export interface Reservation {
  readonly id: string;
  readonly runId: string;
  readonly amount: number;
}

export interface UsageStore {
  /** Adds each entry to the totals of its run and model. */
  add(entries: readonly UsageEntry[]): Promise<void>;
  /** The totals, newest first. */
  list(filter: UsageFilter, page: PageRequest): Promise<Page<UsageEntry>>;
  /**
   * Atomically commits more of a run's budget, unless that would pass `cap`. Then it is `busy` while a reservation, of
   * any process, may yet give some back. One that is not renewed for `LEASE_MS` stays committed, but is not waited for.
   */
  reserve(reservation: Reservation, cap: number): Promise<"reserved" | "busy" | "spent">;
  renew(reservation: Reservation): Promise<void>;
  /** Replaces the amount by what was charged, even past the cap or after the lease. Only the first time counts. */
  settle(reservation: Reservation, charged: number): Promise<void>;
}
