import { randomUUID } from "node:crypto";
import { type CallStage, type RateLimitedCall, type RateLimits, RENEW_MS } from "../../../domain/models/calls/rates.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { RateLedger } from "../../../ports/rate-ledger.ts";
import { abortable } from "../../concurrency/waiting.ts";
import type { CallTarget, GenericMiddleware } from "./call.ts";

interface TrackedCall extends RateLimitedCall {
  stage: CallStage;
  tokens: number;
  readonly wake: () => void;
  readonly fail: (error: unknown) => void;
}

/**
 * Holds this process's calls to one provider until they fit its rate limits. The calls are reported to the ledger
 * together, one report at a time, so a burst costs few queries and reports cannot arrive out of order.
 */
export class RateLimiter {
  private readonly calls = new Map<string, TrackedCall>();
  private reporting = false;
  private hasChanges = false;
  private stopTimer = (): void => {};

  constructor(
    private readonly ledger: RateLedger,
    private readonly clock: Clock,
    private readonly provider: { readonly name: string; readonly limits: RateLimits },
  ) {}

  /**
   * Waits until a call of at most `ceiling` tokens may be sent. Resolves with a function to call with the real token
   * count when the call has ended.
   */
  async acquire(ceiling: number, signal: AbortSignal | undefined): Promise<(tokens: number) => void> {
    const id = randomUUID();
    const move = (stage: CallStage, tokens: number): void => {
      const call = this.calls.get(id);
      if (call) Object.assign(call, { stage, tokens });
      void this.report();
    };
    await abortable(signal, (wake, fail) => {
      this.calls.set(id, { id, stage: "waiting", tokens: ceiling, wake, fail });
      void this.report();
      return () => move("withdrawn", 0);
    });
    return (tokens) => move("ended", tokens);
  }

  private async report(): Promise<void> {
    this.hasChanges = true;
    if (this.reporting) return;
    this.reporting = true;
    this.stopTimer();
    let retryMs = RENEW_MS;
    while (this.hasChanges) {
      this.hasChanges = false;
      retryMs = await this.reportOnce();
    }
    this.reporting = false;
    if (this.calls.size === 0) return;
    const waits = [...this.calls.values()].some(({ stage }) => stage === "waiting");
    this.stopTimer = this.clock.after(waits ? Math.min(retryMs, RENEW_MS) : RENEW_MS, () => void this.report());
  }

  private async reportOnce(): Promise<number> {
    const reported = Array.from(this.calls.values(), ({ id, stage, tokens }) => ({ id, stage, tokens }));
    // Finished calls are reported only once. If the report is lost, the ledger expires them by itself.
    for (const { id, stage } of reported) if (stage === "ended" || stage === "withdrawn") this.calls.delete(id);
    try {
      const { admitted, retryMs } = await this.ledger.report(this.provider.name, this.provider.limits, reported);
      for (const call of this.stillWaiting(admitted)) {
        call.stage = "sent";
        call.wake();
      }
      return retryMs;
    } catch (error) {
      // While the ledger is unavailable no call is known to fit the limits, so the waiting calls fail.
      for (const call of this.stillWaiting(reported.map(({ id }) => id))) {
        call.stage = "withdrawn";
        call.fail(error);
      }
      return RENEW_MS;
    }
  }

  private stillWaiting(ids: readonly string[]): TrackedCall[] {
    return ids.flatMap((id) => this.calls.get(id) ?? []).filter(({ stage }) => stage === "waiting");
  }
}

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
