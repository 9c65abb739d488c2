import type { TinkerResponse } from "./response.ts";

/** With the backoff below, about five minutes: as long as the official SDK keeps trying. */
export const LONG_RUN_ATTEMPTS = 16;
/** For a caller who is waiting for an answer, such as one who submits a spec. */
export const INTERACTIVE_ATTEMPTS = 5;

const FIRST_DELAY_MS = 500;
const MAX_DELAY_MS = 30_000;
const MAX_RETRY_AFTER_MS = 60_000;
const BILLING_DELAY_MS = 5000;
const MAX_BILLING_WAIT_MS = 3_600_000;

/** Decides, for one request, whether and when to send it again. */
export class RequestRetries {
  private failures = 0;
  private billingWaitMs = 0;

  constructor(private readonly attempts: number) {}

  /** Undefined once the outcome is final. No `answer` means that the network failed. */
  delayAfter(answer: TinkerResponse | undefined): number | undefined {
    const patient = this.attempts === LONG_RUN_ATTEMPTS;
    if (answer?.status === 402 && patient) {
      this.billingWaitMs += BILLING_DELAY_MS;
      return this.billingWaitMs <= MAX_BILLING_WAIT_MS ? BILLING_DELAY_MS : undefined;
    }
    if (answer && !isTransient(answer)) return undefined;
    // A server that says to slow down is alive, so that never uses up a long run's attempts.
    const slowDown = answer?.status === 429;
    if (!(slowDown && patient) && ++this.failures >= this.attempts) return undefined;
    const asked = Number(answer?.headers["retry-after"]) * 1000;
    if (asked > 0) return Math.min(asked, MAX_RETRY_AFTER_MS);
    const backoff = Math.min(FIRST_DELAY_MS * 2 ** (slowDown ? 1 : this.failures - 1), MAX_DELAY_MS);
    return backoff * (1 - Math.random() / 4);
  }
}

export function isTransient({ status, headers, bytes }: TinkerResponse): boolean {
  const advice = headers["x-should-retry"];
  if (advice === "true" || advice === "false") return advice === "true";
  // A 400 with no body comes from a proxy in front of the hosted service, not from the service.
  return [408, 409, 429].includes(status) || status >= 500 || (status === 400 && bytes.length === 0);
}
