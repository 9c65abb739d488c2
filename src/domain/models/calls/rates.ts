import type { ProviderLimits } from "./settings.ts";

export type RateLimits = Pick<ProviderLimits, "requests_per_minute" | "tokens_per_minute">;

const MINUTE_MS = 60_000;

/** A process that has not spoken for its calls or its reservations in this long is taken for dead. */
export const LEASE_MS = 30_000;
export const RENEW_MS = LEASE_MS / 6;

/**
 * How long a call counts against the rates after it was last reported at each stage. It counts from its start until a
 * minute after its end, so the rate holds as the provider sees it, however the network delays or bunches requests.
 */
export const COUNTS_FOR_MS = { waiting: LEASE_MS, sent: LEASE_MS + MINUTE_MS, ended: MINUTE_MS, withdrawn: 0 };
export type CallStage = keyof typeof COUNTS_FOR_MS;

export interface RateLimitedCall {
  readonly id: string;
  readonly stage: CallStage;
  readonly tokens: number;
}

/** The front of the line, as far as it fits beside the calls that count already. Nobody overtakes, so none starves. */
export function callsThatFit<Call extends { readonly tokens: number }>(
  line: readonly Call[],
  { requests, tokens }: { requests: number; tokens: number },
  { requests_per_minute: maxRequests = Infinity, tokens_per_minute: maxTokens = Infinity }: RateLimits,
): Call[] {
  const front: Call[] = [];
  for (const call of line) {
    requests++;
    tokens += call.tokens;
    // A call that may be larger than the whole allowance goes alone, rather than never.
    if (requests > maxRequests || (requests > 1 && tokens > maxTokens)) break;
    front.push(call);
  }
  return front;
}
