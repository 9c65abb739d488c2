import type { Clock } from "../../../../ports/clock.ts";
import type { RateLedger } from "../../../../ports/rate-ledger.ts";
import type { CallTarget } from "../call.ts";
import { RateLimiter } from "../rate-limiter.ts";
import { inputTokenCeiling } from "../token-ceiling.ts";
import { aroundChat, type Middleware } from "./middleware.ts";

/** Stands in for `max_tokens` until a reply without that limit has ended. */
const ASSUMED_OUTPUT_TOKENS = 4096;

/** One allowance over every model that it wraps, and over every process that shares the ledger. */
export function rateLimit(provider: CallTarget["provider"], ledger: RateLedger, clock: Clock): Middleware {
  const { requests_per_minute, tokens_per_minute } = provider.limits;
  if (requests_per_minute === undefined && tokens_per_minute === undefined) return (model) => model;
  const allowance = new RateLimiter(ledger, clock, provider);

  return aroundChat(async (model, request, options) => {
    let tokens = inputTokenCeiling(request) + (request.generation?.max_tokens ?? ASSUMED_OUTPUT_TOKENS);
    const end = await allowance.take(tokens, options.signal);
    try {
      const reply = await model.chat(request, options);
      if (reply.usage) tokens = reply.usage.inputTokens + reply.usage.outputTokens;
      return reply;
    } finally {
      end(tokens);
    }
  });
}
