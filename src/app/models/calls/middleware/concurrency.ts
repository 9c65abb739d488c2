import { ProviderError } from "../../../../domain/models/provider-error.ts";
import { WaitQueue } from "../../../concurrency/waiting.ts";
import { aroundChat, type Middleware } from "./middleware.ts";

const TOO_MANY_REQUESTS = 429;

/**
 * One limit over every model that it wraps. As in TCP, the limit halves on a 429, and grows back by one for each
 * round of successes.
 */
export function concurrency(maximum: number): Middleware {
  const line = new WaitQueue();
  let limit = maximum;
  let inFlight = 0;
  let backoffs = 0;

  const take = (): boolean => {
    if (inFlight + 1 > limit) return false;
    inFlight++;
    return true;
  };

  return aroundChat(async (model, request, options) => {
    await line.join(take, options.signal);
    const backoffsAtStart = backoffs;
    try {
      const reply = await model.chat(request, options);
      limit = Math.min(maximum, limit + 1 / Math.floor(limit));
      return reply;
    } catch (error) {
      // A call sent before the last backoff says nothing about the new limit.
      if (error instanceof ProviderError && error.status === TOO_MANY_REQUESTS && backoffs === backoffsAtStart) {
        limit = Math.max(1, inFlight / 2);
        backoffs++;
      }
      throw error;
    } finally {
      inFlight--;
      line.advance();
    }
  });
}
