import type { RateLimitedCall, RateLimits } from "../domain/models/calls/rates.ts";

export interface RateAdmission {
  /** The ids of the reported `waiting` calls that may now be sent. They count as `sent` from this moment. */
  readonly admitted: readonly string[];
  /** How long to wait before reporting the calls that were not admitted again. */
  readonly retryMs: number;
}

/** Tracks the calls that count against each provider's rate limits, and the queue of calls waiting to be sent. */
export interface RateLedger {
  /**
   * Atomically records the stage of each call. A new call joins the back of the queue, and free capacity goes to the
   * front, whichever process reported those calls. A call expires `COUNTS_FOR_MS` after its latest report.
   */
  report(provider: string, rates: RateLimits, calls: readonly RateLimitedCall[]): Promise<RateAdmission>;
}
