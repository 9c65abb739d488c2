import { getOrCreate } from "../domain/collections.ts";
import { COUNTS_FOR_MS, callsThatFit, type RateLimitedCall, type RateLimits } from "../domain/models/calls/rates.ts";
import type { Clock } from "../ports/clock.ts";
import type { RateAdmission, RateLedger } from "../ports/rate-ledger.ts";

interface ExpiringCall extends RateLimitedCall {
  readonly expiresAt: number;
}

export class MemoryRateLedger implements RateLedger {
  private readonly providers = new Map<string, ProviderCalls>();

  constructor(private readonly clock: Pick<Clock, "now">) {}

  async report(provider: string, rates: RateLimits, calls: readonly RateLimitedCall[]): Promise<RateAdmission> {
    const ledger = getOrCreate(this.providers, provider, () => new ProviderCalls());
    const now = this.clock.now();
    for (const call of calls) ledger.record(call, now);
    ledger.expire(now);
    const own = new Set(calls.map(({ id }) => id));
    const admitted = ledger.admissible(rates).filter(({ id }) => own.has(id));
    for (const call of admitted) ledger.record({ ...call, stage: "sent" }, now);
    return { admitted: admitted.map(({ id }) => id), retryMs: ledger.nextExpiry() - now };
  }
}

/** One provider's calls. The many ended calls are kept apart, in order of expiry and with a total of their tokens. */
class ProviderCalls {
  private readonly open = new Map<string, ExpiringCall>();
  private readonly ended = new Set<ExpiringCall>();
  private endedTokens = 0;

  record(call: RateLimitedCall, now: number): void {
    const entry = { ...call, expiresAt: now + COUNTS_FOR_MS[call.stage] };
    if (call.stage !== "ended") return void this.open.set(call.id, entry);
    this.open.delete(call.id);
    this.ended.add(entry);
    this.endedTokens += entry.tokens;
  }

  expire(now: number): void {
    for (const { id, expiresAt } of this.open.values()) if (expiresAt <= now) this.open.delete(id);
    for (const entry of this.ended) {
      if (entry.expiresAt > now) return;
      this.ended.delete(entry);
      this.endedTokens -= entry.tokens;
    }
  }

  admissible(rates: RateLimits): ExpiringCall[] {
    const open = [...this.open.values()];
    const sent = open.filter(({ stage }) => stage === "sent");
    const tokens = sent.reduce((sum, call) => sum + call.tokens, this.endedTokens);
    const line = open.filter(({ stage }) => stage === "waiting");
    return callsThatFit(line, { requests: this.ended.size + sent.length, tokens }, rates);
  }

  nextExpiry(): number {
    const [oldest] = this.ended;
    return [...this.open.values()].reduce(
      (next, call) => Math.min(next, call.expiresAt),
      oldest?.expiresAt ?? Infinity,
    );
  }
}
