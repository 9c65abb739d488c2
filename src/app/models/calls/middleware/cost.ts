import { hasCode, TunesmithError } from "../../../../domain/errors.ts";
import type { Price } from "../../../../domain/models/calls/settings.ts";
import { toNanodollars, type UsageCounts } from "../../../../domain/models/calls/usage.ts";
import { ProviderError } from "../../../../domain/models/provider-error.ts";
import type { ChatReply, ChatRequest, TokenUsage } from "../../../../ports/chat-model.ts";
import type { Budgets, RunBudget } from "../budgets.ts";
import type { CallTarget } from "../call.ts";
import { inputTokenCeiling } from "../token-ceiling.ts";
import { aroundChat, type Middleware } from "./middleware.ts";

interface Accounts {
  readonly budgets: Budgets;
  readonly record: (counts: Partial<UsageCounts>) => Promise<void>;
}

/** Prices and records each attempt, and holds it to the run's budget. */
export function cost(target: CallTarget, { budgets, record }: Accounts): Middleware {
  const metered = meter(target.price, record);
  const { name, runId, maxCost } = target;
  if (maxCost === undefined) return metered;
  if (runId === undefined) throw new Error("A maxCost needs the run that it belongs to.");
  const capped = holdTo({ runId, maxCost }, budgets, name, requirePrice(target));
  return (model) => capped(metered(model));
}

/** A cost that the provider reports afterwards is no substitute: by then the money is spent. */
export function requirePrice({ name, price }: Pick<CallTarget, "name" | "price">): Price {
  if (price) return price;
  throw new TunesmithError(
    "invalid_spec",
    `max_cost cannot be kept, because the price of ${name} is unknown. Give the model an entry under models with price: {input, output}, in US dollars for a million tokens.`,
  );
}

function meter(price: Price | undefined, record: Accounts["record"]): Middleware {
  return aroundChat(async (model, request, options) => {
    const reply = await model.chat(request, options).catch(async (error) => {
      await record({ failed_calls: 1 });
      throw error;
    });
    // A gateway reports zero for what is billed elsewhere, which must not overrule a price that the user has set.
    const priced = { ...reply, cost: price && !reply.cost ? costOf(reply.usage, price) : reply.cost };
    await record(countsOf(priced));
    return priced;
  });
}

function holdTo(cap: RunBudget, budgets: Budgets, name: string, price: Price): Middleware {
  return aroundChat(async (model, request, options) => {
    const reserved = toNanodollars(costCeiling(name, request, price));
    const settle = await budgets.reserve(cap, reserved, options.signal);
    let charged = 0;
    try {
      options.signal?.throwIfAborted();
      // The worst is assumed, unless the cost is known or the call plainly never began.
      charged = reserved;
      const reply = await model.chat(request, options);
      if (reply.cost !== null) charged = toNanodollars(reply.cost);
      return reply;
    } catch (error) {
      if (wasUnserved(error)) charged = 0;
      throw error;
    } finally {
      await settle(charged);
    }
  });
}

/** A call without its key is never sent. */
function wasUnserved(error: unknown): boolean {
  return error instanceof ProviderError ? error.unserved !== undefined : hasCode(error, "invalid_config");
}

function costOf(usage: TokenUsage | null, price: Price): number | null {
  if (usage) return dollars(usage, price);
  return price.input === 0 && price.output === 0 ? 0 : null;
}

function costCeiling(name: string, request: ChatRequest, price: Price): number {
  const maxTokens = request.generation?.max_tokens;
  if (maxTokens === undefined && price.output > 0) {
    throw new TunesmithError("invalid_spec", `max_cost needs a limit on the replies of ${name}. Set max_tokens.`);
  }
  return dollars({ inputTokens: inputTokenCeiling(request), outputTokens: maxTokens ?? 0 }, price);
}

function dollars({ inputTokens, outputTokens }: TokenUsage, price: Price): number {
  return (inputTokens * price.input + outputTokens * price.output) / 1e6;
}

function countsOf({ usage, cost, latencyMs, firstTokenMs }: ChatReply): Partial<UsageCounts> {
  return {
    calls: 1,
    latency_ms: latencyMs,
    ...(usage && { input_tokens: usage.inputTokens, output_tokens: usage.outputTokens }),
    ...(cost === null ? { unpriced_calls: 1 } : { nanodollars: toNanodollars(cost) }),
    ...(firstTokenMs !== undefined && { streamed_calls: 1, first_token_ms: firstTokenMs }),
  };
}
