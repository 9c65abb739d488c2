import type { ProviderLimits } from "./settings.ts";

export type RateLimits = Pick<ProviderLimits, "requests_per_minute" | "tokens_per_minute">;

const MINUTE_MS = 60_000;

/** A process that has not renewed its rate-limited calls or budget reservations for this long is taken to be dead. */
export const LEASE_MS = 30_000;
export const RENEW_MS = LEASE_MS / 6;

/**
 * How long a call counts against the rate limits after it was last reported at each stage. A call counts from its start
 * until a minute after its end, so the limits hold at the provider even if the network delays or bunches requests.
 */
export const COUNTS_FOR_MS = { waiting: LEASE_MS, sent: LEASE_MS + MINUTE_MS, ended: MINUTE_MS, withdrawn: 0 };
export type CallStage = keyof typeof COUNTS_FOR_MS;

export interface RateLimitedCall {
  readonly id: string;
  readonly stage: CallStage;
  readonly tokens: number;
}

/**
 * The calls at the front of the queue that fit the limits, given the requests and tokens already in use. No call
 * overtakes another, so a large call cannot starve.
 */
export function callsThatFit<Call extends { readonly tokens: number }>(
  line: readonly Call[],
  { requests, tokens }: { requests: number; tokens: number },
  { requests_per_minute: maxRequests = Infinity, tokens_per_minute: maxTokens = Infinity }: RateLimits,
): Call[] {
  const front: Call[] = [];
  for (const call of line) {
    requests++;
    tokens += call.tokens;
    // A call that may exceed the whole token limit is sent alone, or else it would never be sent.
    if (requests > maxRequests || (requests > 1 && tokens > maxTokens)) break;
    front.push(call);
  }
  return front;
}
