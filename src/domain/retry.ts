export interface BackoffSettings {
  /** The longest delay after the first failure. */
  readonly initialMs: number;
  /** The longest delay after any failure. */
  readonly maxMs: number;
}

type ResponseHeaders = Readonly<Record<string, string | string[] | undefined>>;

/**
 * Runs `attempt` until it succeeds. After each failure, `beforeRetry` either throws to give up, or waits for as long
 * as it sees fit. `failures` is 1 after the first failure.
 */
export async function withRetries<Result>(
  attempt: () => Promise<Result>,
  beforeRetry: (error: unknown, failures: number) => unknown,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      await beforeRetry(error, failures);
    }
  }
}

/**
 * Exponential backoff: the delay doubles with each failure, counted from 1. Half of the delay is random, so that
 * calls which failed together are not retried together.
 */
export function backoffMs(failures: number, { initialMs, maxMs }: BackoffSettings): number {
  return (Math.min(initialMs * 2 ** (failures - 1), maxMs) * (1 + Math.random())) / 2;
}

/** The wait that a response asks for, in OpenAI's `Retry-After-Ms`, or in `Retry-After` as seconds or as a date. */
export function retryAfterMs(headers: ResponseHeaders): number | undefined {
  const after = String(headers["retry-after"]);
  const waits = [Number(headers["retry-after-ms"]), Number(after) * 1000, Math.max(0, Date.parse(after) - Date.now())];
  return waits.find((ms) => ms >= 0);
}

/** Whether a request to a model's API that failed with this HTTP status may succeed when it is sent again. */
export function isRetryableStatus(status: number): boolean {
  return [408, 409, 429].includes(status) || status >= 500;
}
