import { trace as tracing } from "@opentelemetry/api";
import { inject, injectable } from "inversify";
import { getOrCreate } from "../../../domain/collections.ts";
import type { CallSettings, MiddlewareName } from "../../../domain/models/calls/settings.ts";
import {
  mergeUsage,
  NO_USAGE,
  USAGE_COUNTS,
  type UsageCounts,
  type UsageEntry,
  type UsageReport,
  usageReport,
} from "../../../domain/models/calls/usage.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { ChatModel, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Embedder } from "../../../ports/embedder.ts";
import type { RateLedger } from "../../../ports/rate-ledger.ts";
import type { CachedReply, ReplyCache } from "../../../ports/reply-cache.ts";
import type { UsageFilter, UsageStore } from "../../../ports/usage-store.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import { WaitQueue } from "../../concurrency/waiting.ts";
import { ProcessOffloader } from "../../process-pool/offloader.ts";
import { TOKENS } from "../../tokens.ts";
import { Budgets } from "./budgets.ts";
import { cache } from "./cache.ts";
import {
  type CallHandler,
  type CallKind,
  type CallReply,
  type CallTarget,
  CHAT_CALL,
  EMBEDDING_CALL,
  type GenericMiddleware,
  type Middleware,
} from "./call.ts";
import { cost } from "./cost.ts";
import { CUSTOM_MIDDLEWARE, type NamedMiddleware, withCustomMiddleware } from "./custom-middleware.ts";
import { rateLimit } from "./rate-limiter.ts";
import { retry } from "./retry.ts";
import { structuredOutput } from "./structured-output.ts";
import { timing, trace } from "./telemetry.ts";
import { timeout } from "./timeout.ts";

type MiddlewareTable<Request, Reply> = Partial<Record<MiddlewareName, Middleware<Request, Reply>>>;

/** Wraps models in the middleware that traces, caches, retries, limits and prices every call. */
@injectable()
export class CallPipeline {
  /** The usage of each provider since this process started. */
  readonly totals = new Map<string, UsageCounts>();
  private readonly settings: CallSettings;
  private readonly providers = new Map<string, { concurrency: GenericMiddleware; rateLimit?: GenericMiddleware }>();
  private readonly budgets: Budgets;
  private readonly keepReply = groupCommit<CachedReply>((entries) => this.replies.put(entries));
  private readonly addUsage = groupCommit<UsageEntry>((entries) => this.usageStore.add(mergeUsage(entries)));

  constructor(
    @inject(TOKENS.config) config: { readonly calls: CallSettings },
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.replyCache) private readonly replies: ReplyCache,
    @inject(TOKENS.usageStore) private readonly usageStore: UsageStore,
    @inject(TOKENS.rateLedger) private readonly rates: RateLedger,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
    @inject(CUSTOM_MIDDLEWARE) readonly custom: readonly NamedMiddleware[] = [],
  ) {
    this.settings = config.calls;
    this.budgets = new Budgets(usageStore, clock);
  }

  /**
   * Throws `invalid_spec` if the target has a `maxCost` but no price. `requirePrice` checks that before a run starts.
   */
  wrap(model: ChatModel, target: CallTarget): ChatModel {
    const { name, identity, runId } = target;
    const get = async (key: string) => (target.refresh ? undefined : this.replies.get(key));
    const caching = { identity, get, put: this.keepReply, record: this.usageRecorder(target) };
    const builtIn = this.compose<ChatRequest, ChatReply>(CHAT_CALL, target, (...call) => model.chat(...call), {
      cache: target.cache && runId !== undefined ? cache({ ...caching, run: runId }) : undefined,
      structured_output: structuredOutput(name, target.repairs ?? this.settings.repairs, this.offloader),
    });
    const chat = this.custom.reduceRight((send, each) => withCustomMiddleware(send, each, target), builtIn);
    return { chat: (request, options = {}) => chat(request, options), close: () => model.close() };
  }

  /** A provider's embeddings share their limits, retries, usage records and budgets with its chats. */
  wrapEmbedder(embedder: Embedder, target: CallTarget): Embedder["embed"] {
    return (batch, options = {}) =>
      this.compose(EMBEDDING_CALL, target, async (texts, { signal }) => {
        const start = this.clock.now();
        const result = await embedder.embed(texts, { ...options, signal });
        const usage = result.tokens === null ? null : { inputTokens: result.tokens, outputTokens: 0 };
        return { ...result, usage, cost: null, latencyMs: this.clock.now() - start };
      })(batch, { signal: options.signal });
  }

  async usage(filter: UsageFilter, page: PageRequest): Promise<Page<UsageReport>> {
    const { data, next_cursor } = await this.usageStore.list(filter, page);
    return { data: data.map(usageReport), next_cursor };
  }

  /** Wraps `send` in the generic middleware and in those of its own kind, in the order of `calls.middleware`. */
  compose<Request, Reply extends CallReply>(
    kind: CallKind<Request>,
    target: CallTarget,
    send: CallHandler<Request, Reply>,
    kindMiddleware: MiddlewareTable<Request, Reply> = {},
  ): CallHandler<Request, Reply> {
    const { settings, clock } = this;
    const { provider } = target;
    const shared = getOrCreate(this.providers, provider.name, () => ({
      concurrency: concurrency(provider.limits.concurrency),
      rateLimit: rateLimit(provider, this.rates, clock),
    }));
    const table: MiddlewareTable<Request, Reply> = {
      trace: settings.tracing ? trace(target, tracing.getTracer("tunesmith")) : undefined,
      retry: retry(settings.retry, clock, target),
      concurrency: shared.concurrency,
      rate_limit: shared.rateLimit,
      cost: cost(target, { budgets: this.budgets, record: this.usageRecorder(target) }),
      timeout: timeout(target, clock),
      timing: timing(clock),
      ...kindMiddleware,
    };
    return settings.middleware
      .flatMap((name) => table[name] ?? [])
      .reduceRight<typeof send>(
        (next, middleware) => (request, options) => middleware(next, request, options, kind),
        send,
      );
  }

  private usageRecorder({ name, provider, runId }: CallTarget): (counts: Partial<UsageCounts>) => Promise<void> {
    const total = getOrCreate(this.totals, provider.name, () => ({ ...NO_USAGE }));
    return (counts) => {
      for (const count of USAGE_COUNTS) total[count] += counts[count] ?? 0;
      return this.addUsage({ run_id: runId ?? null, model: name, ...NO_USAGE, ...counts });
    };
  }
}

const TOO_MANY_REQUESTS = 429;

/**
 * Limits the calls in flight over all models that share this middleware. As in TCP, the limit halves on a 429, and
 * grows back by one for each round of successful calls.
 */
function concurrency(maximum: number): GenericMiddleware {
  const line = new WaitQueue();
  let limit = maximum;
  let inFlight = 0;
  let backoffs = 0;

  const take = (): boolean => {
    if (inFlight + 1 > limit) return false;
    inFlight++;
    return true;
  };

  return async (next, request, options) => {
    await line.join(take, options.signal);
    const backoffsAtStart = backoffs;
    try {
      const reply = await next(request, options);
      limit = Math.min(maximum, limit + 1 / Math.floor(limit));
      return reply;
    } catch (error) {
      // A 429 for a call that was sent before the limit was last lowered does not lower it again.
      if (error instanceof ProviderError && error.status === TOO_MANY_REQUESTS && backoffs === backoffsAtStart) {
        limit = Math.max(1, inFlight / 2);
        backoffs++;
      }
      throw error;
    } finally {
      inFlight--;
      line.advance();
    }
  };
}
