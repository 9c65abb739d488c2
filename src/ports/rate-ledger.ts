import type { RateLimitedCall, RateLimits } from "../domain/models/calls/rates.ts";

export interface RateAdmission {
  /** Those of the reported `waiting` calls that may go. They count as `sent` from now. */
  readonly admitted: readonly string[];
  /** When to ask again for the others. */
  readonly retryMs: number;
}

/** The calls that count against each provider's rates, and the one line in which the rest wait. */
export interface RateLedger {
  /**
   * Atomically notes where the caller's calls stand. A new one joins the back of the line, and room that comes free is
   * kept for those at the front, whoever reported them. A call lapses `COUNTS_FOR_MS` after its latest report.
   */
  report(provider: string, rates: RateLimits, calls: readonly RateLimitedCall[]): Promise<RateAdmission>;
}
