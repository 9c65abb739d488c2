import { ProviderError } from "../../../../domain/models/provider-error.ts";
import { WaitQueue } from "../../../concurrency/waiting.ts";
import type { GenericMiddleware } from "../call.ts";

const TOO_MANY_REQUESTS = 429;

/**
 * Limits the calls in flight over all models that share this middleware. As in TCP, the limit halves on a 429, and
 * grows back by one for each round of successful calls.
 */
export function concurrency(maximum: number): GenericMiddleware {
  const line = new WaitQueue();
  let limit = maximum;
  let inFlight = 0;
  let backoffs = 0;

  const take = (): boolean => {
    if (inFlight + 1 > limit) return false;
    inFlight++;
    return true;
  };

  return async (next, request, options) => {
    await line.join(take, options.signal);
    const backoffsAtStart = backoffs;
    try {
      const reply = await next(request, options);
      limit = Math.min(maximum, limit + 1 / Math.floor(limit));
      return reply;
    } catch (error) {
      // A 429 for a call that was sent before the limit was last lowered does not lower it again.
      if (error instanceof ProviderError && error.status === TOO_MANY_REQUESTS && backoffs === backoffsAtStart) {
        limit = Math.max(1, inFlight / 2);
        backoffs++;
      }
      throw error;
    } finally {
      inFlight--;
      line.advance();
    }
  };
}
