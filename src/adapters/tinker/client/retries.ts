import { backoffMs, isRetryableStatus, retryAfterMs } from "../../../domain/retry.ts";
import type { TinkerResponse } from "./response.ts";

/**
 * With the backoff below, these attempts take about five minutes, which is as long as the official SDK keeps trying.
 */
export const LONG_RUN_ATTEMPTS = 16;
/** The attempts for a request that a user is waiting on, such as the check of a submitted spec. */
export const INTERACTIVE_ATTEMPTS = 5;

const BACKOFF = { initialMs: 500, maxMs: 40_000 };
const MAX_RETRY_AFTER_MS = 60_000;
const BILLING_DELAY_MS = 5000;
const MAX_BILLING_WAIT_MS = 3_600_000;

/** Decides, for one request, whether and when to send it again. */
export class RequestRetries {
  private failures = 0;
  private billingWaitMs = 0;

  constructor(private readonly attempts: number) {}

  /**
   * The delay before the next attempt, or undefined to give up. An undefined `answer` means that the network failed.
   */
  delayAfter(answer: TinkerResponse | undefined): number | undefined {
    const isLongRun = this.attempts === LONG_RUN_ATTEMPTS;
    if (answer?.status === 402 && isLongRun) {
      this.billingWaitMs += BILLING_DELAY_MS;
      return this.billingWaitMs <= MAX_BILLING_WAIT_MS ? BILLING_DELAY_MS : undefined;
    }
    if (answer && !isTransient(answer)) return undefined;
    // A 429 shows that the server is alive, so it does not count against a long run's attempts.
    const slowDown = answer?.status === 429;
    if (!(slowDown && isLongRun) && ++this.failures >= this.attempts) return undefined;
    const asked = answer && retryAfterMs(answer.headers);
    if (asked) return Math.min(asked, MAX_RETRY_AFTER_MS);
    return backoffMs(slowDown ? 2 : this.failures, BACKOFF);
  }
}

export function isTransient({ status, headers, bytes }: TinkerResponse): boolean {
  const advice = headers["x-should-retry"];
  if (advice === "true" || advice === "false") return advice === "true";
  // A 400 with no body is retried, because it comes from a proxy in front of the hosted service.
  return isRetryableStatus(status) || (status === 400 && bytes.length === 0);
}
