import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import type { Price } from "../../../domain/models/calls/settings.ts";
import { toNanodollars, type UsageCounts } from "../../../domain/models/calls/usage.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { TokenUsage } from "../../../ports/chat-model.ts";
import type { Budgets, RunBudget } from "./budgets.ts";
import type { CallReply, CallTarget, GenericMiddleware } from "./call.ts";

interface CostOptions {
  readonly budgets: Budgets;
  readonly record: (counts: Partial<UsageCounts>) => Promise<void>;
}

/** Prices each attempt, records its usage, and enforces the run's `max_cost`. */
export function cost(target: CallTarget, { budgets, record }: CostOptions): GenericMiddleware {
  const metered = meter(target.price, record);
  const { name, runId, maxCost } = target;
  if (maxCost === undefined) return metered;
  if (runId === undefined) throw new Error("A maxCost needs the run that it belongs to.");
  const capped = enforceBudget({ runId, maxCost }, budgets, name, requirePrice(target));
  return (next, request, options, kind) =>
    capped((request, options) => metered(next, request, options, kind), request, options, kind);
}

/** A budget needs a configured price. The cost that a provider reports comes too late, when the money is spent. */
export function requirePrice({ name, price }: Pick<CallTarget, "name" | "price">): Price {
  if (price) return price;
  throw new TunesmithError(
    "invalid_spec",
    `max_cost cannot be kept, because the price of ${name} is unknown. Give the model an entry under models with price: {input, output}, in US dollars for a million tokens.`,
  );
}

function meter(price: Price | undefined, record: CostOptions["record"]): GenericMiddleware {
  return async (next, request, options) => {
    const reply = await next(request, options).catch(async (error) => {
      await record({ failed_calls: 1 });
      throw error;
    });
    // A gateway reports a cost of zero for calls that are billed elsewhere, so a configured price overrides a zero.
    const priced = { ...reply, cost: price && !reply.cost ? costOf(reply.usage, price) : reply.cost };
    await record(usageCountsOf(priced));
    return priced;
  };
}

function enforceBudget(cap: RunBudget, budgets: Budgets, name: string, price: Price): GenericMiddleware {
  return async (next, request, options, kind) => {
    const maxTokens = kind.generation(request)?.max_tokens;
    if (maxTokens === undefined && price.output > 0) {
      throw new TunesmithError("invalid_spec", `max_cost needs a limit on the replies of ${name}. Set max_tokens.`);
    }
    const ceiling = { inputTokens: kind.inputTokenCeiling(request), outputTokens: maxTokens ?? 0 };
    const reserved = toNanodollars(dollars(ceiling, price));
    const settle = await budgets.reserve(cap, reserved, options.signal);
    let charged = 0;
    try {
      options.signal?.throwIfAborted();
      // The whole reservation is charged, unless the real cost is known or the provider never started on the call.
      charged = reserved;
      const reply = await next(request, options);
      if (reply.cost !== null) charged = toNanodollars(reply.cost);
      return reply;
    } catch (error) {
      if (wasUnserved(error)) charged = 0;
      throw error;
    } finally {
      await settle(charged);
    }
  };
}

/** Whether the provider cannot have started on a call. With `invalid_config`, such as no key, nothing was sent. */
function wasUnserved(error: unknown): boolean {
  return error instanceof ProviderError ? error.unserved !== undefined : hasCode(error, "invalid_config");
}

function costOf(usage: TokenUsage | null, price: Price): number | null {
  if (usage) return dollars(usage, price);
  return price.input === 0 && price.output === 0 ? 0 : null;
}

function dollars({ inputTokens, outputTokens }: TokenUsage, price: Price): number {
  return (inputTokens * price.input + outputTokens * price.output) / 1e6;
}

function usageCountsOf({ usage, cost, latencyMs = 0, firstTokenMs }: CallReply): Partial<UsageCounts> {
  return {
    calls: 1,
    latency_ms: latencyMs,
    ...(usage && { input_tokens: usage.inputTokens, output_tokens: usage.outputTokens }),
    ...(cost === null ? { unpriced_calls: 1 } : { nanodollars: toNanodollars(cost) }),
    ...(firstTokenMs !== undefined && { streamed_calls: 1, first_token_ms: firstTokenMs }),
  };
}
