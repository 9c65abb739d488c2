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
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { ChatModel } from "../../../ports/chat-model.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { RateLedger } from "../../../ports/rate-ledger.ts";
import type { CachedReply, ReplyCache } from "../../../ports/reply-cache.ts";
import type { UsageFilter, UsageStore } from "../../../ports/usage-store.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import { Offloader } from "../../process-pool/offloader.ts";
import { TOKENS } from "../../tokens.ts";
import { Budgets } from "./budgets.ts";
import type { CallTarget } from "./call.ts";
import { cache } from "./middleware/cache.ts";
import { concurrency } from "./middleware/concurrency.ts";
import { cost } from "./middleware/cost.ts";
import type { Middleware } from "./middleware/middleware.ts";
import { rateLimit } from "./middleware/rate-limit.ts";
import { retry } from "./middleware/retry.ts";
import { structuredOutput } from "./middleware/structured-output.ts";
import { timeout } from "./middleware/timeout.ts";
import { timing } from "./middleware/timing.ts";
import { trace } from "./middleware/trace.ts";

/** What every call to a model passes through. */
@injectable()
export class CallPipeline {
  /** By provider, for the life of this process. */
  readonly totals = new Map<string, UsageCounts>();
  private readonly settings: CallSettings;
  private readonly providers = new Map<string, { concurrency: Middleware; rateLimit: Middleware }>();
  private readonly budgets: Budgets;
  private readonly keepReply = groupCommit<CachedReply>((entries) => this.replies.put(entries));
  private readonly addUsage = groupCommit<UsageEntry>((entries) => this.usageStore.add(mergeUsage(entries)));

  constructor(
    @inject(TOKENS.config) config: { readonly calls: CallSettings },
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.replyCache) private readonly replies: ReplyCache,
    @inject(TOKENS.usageStore) private readonly usageStore: UsageStore,
    @inject(TOKENS.rateLedger) private readonly rates: RateLedger,
    @inject(Offloader) private readonly offloader: Offloader,
  ) {
    this.settings = config.calls;
    this.budgets = new Budgets(usageStore, clock);
  }

  /** Throws `invalid_spec` for a `maxCost` without a price; `requirePrice` checks that before a run starts. */
  wrap(model: ChatModel, target: CallTarget): ChatModel {
    const table = this.middlewareFor(target);
    return this.settings.middleware.reduceRight((inner, name) => table[name]?.(inner) ?? inner, model);
  }

  async usage(filter: UsageFilter, page: PageRequest): Promise<Page<UsageReport>> {
    const { data, next_cursor } = await this.usageStore.list(filter, page);
    return { data: data.map(usageReport), next_cursor };
  }

  private middlewareFor(target: CallTarget): Record<MiddlewareName, Middleware | undefined> {
    const { settings, clock } = this;
    const { name, identity, provider, runId } = target;
    const total = getOrCreate(this.totals, provider.name, () => ({ ...NO_USAGE }));
    const record = (counts: Partial<UsageCounts>): Promise<void> => {
      for (const count of USAGE_COUNTS) total[count] += counts[count] ?? 0;
      return this.addUsage({ run_id: runId ?? null, model: name, ...NO_USAGE, ...counts });
    };
    const get = async (key: string) => (target.refresh ? undefined : this.replies.get(key));
    const caching = { identity, get, put: this.keepReply, record };
    const shared = getOrCreate(this.providers, provider.name, () => ({
      concurrency: concurrency(provider.limits.concurrency),
      rateLimit: rateLimit(provider, this.rates, clock),
    }));
    return {
      trace: settings.tracing ? trace(target, tracing.getTracer("tunesmith")) : undefined,
      cache: target.cache && runId !== undefined ? cache({ ...caching, run: runId }) : undefined,
      structured_output: structuredOutput(name, settings.repairs, this.offloader),
      retry: retry(settings.retry, clock, target),
      concurrency: shared.concurrency,
      rate_limit: shared.rateLimit,
      cost: cost(target, { budgets: this.budgets, record }),
      timeout: timeout(target, clock),
      timing: timing(clock),
    };
  }
}
