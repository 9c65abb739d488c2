import { getOrCreate } from "../domain/collections.ts";
import { COUNTS_FOR_MS, callsThatFit, type RateLimitedCall, type RateLimits } from "../domain/models/calls/rates.ts";
import type { Clock } from "../ports/clock.ts";
import type { RateAdmission, RateLedger } from "../ports/rate-ledger.ts";

interface ExpiringCall extends RateLimitedCall {
  readonly lapsesAt: number;
}

export class MemoryRateLedger implements RateLedger {
  private readonly books = new Map<string, ProviderCalls>();

  constructor(private readonly clock: Pick<Clock, "now">) {}

  async report(provider: string, rates: RateLimits, calls: readonly RateLimitedCall[]): Promise<RateAdmission> {
    const book = getOrCreate(this.books, provider, () => new ProviderCalls());
    const now = this.clock.now();
    for (const call of calls) book.note(call, now);
    book.lapse(now);
    const own = new Set(calls.map(({ id }) => id));
    const admitted = book.front(rates).filter(({ id }) => own.has(id));
    for (const call of admitted) book.note({ ...call, stage: "sent" }, now);
    return { admitted: admitted.map(({ id }) => id), retryMs: book.nextLapse() - now };
  }
}

/** One provider's calls. The ended ones are many, so they are kept apart, in order and with their sum. */
class ProviderCalls {
  private readonly open = new Map<string, ExpiringCall>();
  private readonly ended = new Set<ExpiringCall>();
  private endedTokens = 0;

  note(call: RateLimitedCall, now: number): void {
    const entry = { ...call, lapsesAt: now + COUNTS_FOR_MS[call.stage] };
    if (call.stage !== "ended") return void this.open.set(call.id, entry);
    this.open.delete(call.id);
    this.ended.add(entry);
    this.endedTokens += entry.tokens;
  }

  lapse(now: number): void {
    for (const { id, lapsesAt } of this.open.values()) if (lapsesAt <= now) this.open.delete(id);
    for (const entry of this.ended) {
      if (entry.lapsesAt > now) return;
      this.ended.delete(entry);
      this.endedTokens -= entry.tokens;
    }
  }

  front(rates: RateLimits): ExpiringCall[] {
    const open = [...this.open.values()];
    const sent = open.filter(({ stage }) => stage === "sent");
    const tokens = sent.reduce((sum, call) => sum + call.tokens, this.endedTokens);
    const line = open.filter(({ stage }) => stage === "waiting");
    return callsThatFit(line, { requests: this.ended.size + sent.length, tokens }, rates);
  }

  nextLapse(): number {
    const [oldest] = this.ended;
    return [...this.open.values()].reduce((next, call) => Math.min(next, call.lapsesAt), oldest?.lapsesAt ?? Infinity);
  }
}
