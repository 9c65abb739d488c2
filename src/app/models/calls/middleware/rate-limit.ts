import type { Clock } from "../../../../ports/clock.ts";
import type { RateLedger } from "../../../../ports/rate-ledger.ts";
import type { CallTarget, GenericMiddleware } from "../call.ts";
import { RateLimiter } from "../rate-limiter.ts";

/** The output tokens that a request without `max_tokens` counts for, until its reply gives the real number. */
const ASSUMED_OUTPUT_TOKENS = 4096;

/**
 * Applies a provider's rate limits over all of its models, and over all processes that share the ledger. Undefined if
 * the provider has no rate limits.
 */
export function rateLimit(
  provider: CallTarget["provider"],
  ledger: RateLedger,
  clock: Clock,
): GenericMiddleware | undefined {
  const { requests_per_minute, tokens_per_minute } = provider.limits;
  if (requests_per_minute === undefined && tokens_per_minute === undefined) return undefined;
  const limiter = new RateLimiter(ledger, clock, provider);

  return async (next, request, options, kind) => {
    let tokens = kind.inputTokenCeiling(request) + (kind.generation(request)?.max_tokens ?? ASSUMED_OUTPUT_TOKENS);
    const end = await limiter.acquire(tokens, options.signal);
    try {
      const reply = await next(request, options);
      if (reply.usage) tokens = reply.usage.inputTokens + reply.usage.outputTokens;
      return reply;
    } finally {
      end(tokens);
    }
  };
}
