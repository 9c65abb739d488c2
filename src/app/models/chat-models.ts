import { inject, injectable, preDestroy } from "inversify";
import { getOrCreate } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { BUILTIN_TINY } from "../../domain/models/base-model.ts";
import { type Price, type ProviderLimits, providerLimitsSchema } from "../../domain/models/calls/settings.ts";
import { type ChatDefaults, generationOf, withDefaults, withSystemPrompt } from "../../domain/models/chat-defaults.ts";
import { isChatOnly, type PinnedChatModel } from "../../domain/models/pinned-model.ts";
import type { ChatModel, ChatRequest } from "../../ports/chat-model.ts";
import type { Clock } from "../../ports/clock.ts";
import type { DownloadOptions } from "../../ports/model-hub.ts";
import type { Config, ProviderConfig } from "../config/config.ts";
import { type OpenProviderChat, TOKENS } from "../tokens.ts";
import type { CallTarget } from "./calls/call.ts";
import { CallPipeline } from "./calls/call-pipeline.ts";
import { requirePrice } from "./calls/middleware/cost.ts";
import { type LoadedModel, Models, openSampler } from "./models.ts";
import { type ChatSampler, SamplerChatModel } from "./sampler-chat-model.ts";
import { SharedSampler } from "./shared-sampler.ts";

export const FREE: Price = { input: 0, output: 0 };
/** A back end queues and batches its own work, so holding calls back, or timing them, could only do harm. */
export const BACKEND_LIMITS: ProviderLimits = providerLimitsSchema.parse({
  concurrency: 4096,
  timeout_seconds: 86_400,
});

/** As in gpt-4o-2024-08-06 and claude-sonnet-4-5-20250929, whose makers do not change them. */
const DATED_SNAPSHOT = /-20\d\d-?\d\d-?\d\d$/;

export interface RunTerms extends Pick<CallTarget, "runId" | "maxCost"> {
  /** Whether to reuse stored replies. By default, only those of a model that cannot have changed. */
  readonly cache?: boolean;
}

/** Opens any model for chat: with its entry's defaults, and behind the call pipeline. Close what you open. */
@injectable()
export class ChatModels {
  private readonly shared = new Map<string, SharedSampler>();

  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.openProviderChat) private readonly openProviderChat: OpenProviderChat,
    @inject(Models) private readonly models: Models,
    @inject(CallPipeline) private readonly pipeline: CallPipeline,
  ) {}

  /** Refuses, before a run starts, a budget that could not be kept. */
  checkBudget(name: string, pinned: PinnedChatModel, maxCost: number | undefined): void {
    if (maxCost !== undefined) requirePrice({ name, price: this.priceOf(pinned) });
  }

  /** Notes where the model's provider is, so that the run cannot go on at another server. */
  withServer<Model extends PinnedChatModel>(pinned: Model): Model {
    const settings = this.settingsOf(pinned);
    return settings.type === "local" ? pinned : { ...pinned, server: serverOf(settings) };
  }

  checkServer(name: string, pinned: PinnedChatModel): void {
    const now = pinned.server && serverOf(this.settingsOf(pinned));
    if (now === pinned.server) return;
    throw new TunesmithError(
      "conflict",
      `The run began with ${name} at ${pinned.server}, and providers.${pinned.provider} is now at ${now}. ` +
        "A score must come from one model, so change it back, or start a new run.",
    );
  }

  /** Fetches and loads any weights at once, so that the run can show the progress. */
  async open(name: string, pinned: PinnedChatModel, terms: RunTerms, fetching?: DownloadOptions): Promise<ChatModel> {
    // The nodes of a team may each reach one provider at another address, so there only a request to resume is checked.
    if (this.config.database.type !== "postgres") this.checkServer(name, pinned);
    const model = await this.connect(pinned, (loaded) => openSampler(loaded, fetching), fetching);
    return this.dress(model, name, pinned, terms);
  }

  /** Cheap enough for each request: all who chat with a model share its sampler. Nothing is cached. */
  async openToServe(name: string, pinned: PinnedChatModel): Promise<ChatModel> {
    return this.dress(await this.connect(pinned, (loaded) => this.share(loaded)), name, pinned, { cache: false });
  }

  /** JSON for what decides the model's replies besides the request. Undefined if that can change unnoticed. */
  lastingIdentity(pinned: PinnedChatModel): unknown {
    // Without the date, or a pipeline would pay for every reply again each day.
    const meaning = { ...meaningOf(pinned), promptDate: undefined };
    const address = { ...this.settingsOf(pinned), limits: undefined };
    return isEditable(pinned) ? undefined : [address, meaning];
  }

  @preDestroy()
  async close(): Promise<void> {
    await Promise.all(Array.from(this.shared.values(), (sampler) => sampler.release()));
  }

  private async connect(
    pinned: PinnedChatModel,
    samplerFor: (model: LoadedModel) => ChatSampler | Promise<ChatSampler>,
    fetching?: DownloadOptions,
  ): Promise<ChatModel> {
    if (isChatOnly(pinned)) return this.openProviderChat(pinned.provider, pinned.model);
    const loaded = await this.models.load(pinned, fetching);
    return new SamplerChatModel(await samplerFor(loaded), loaded);
  }

  private share(model: LoadedModel): ChatSampler {
    const { provider, base, samplerPath, steering } = model.pinned;
    const key = JSON.stringify([provider, base.source, base.revision, samplerPath, steering]);
    // Without the tokenizer, which would otherwise be held for as long as the server runs.
    const weights = { backend: model.backend, pinned: model.pinned };
    const open = (signal: AbortSignal) => openSampler(weights, { signal });
    const sampler = getOrCreate(this.shared, key, () => new SharedSampler(open, this.clock));
    return { sample: sampler.sample.bind(sampler), close: async () => {} };
  }

  private dress(model: ChatModel, name: string, pinned: PinnedChatModel, terms: RunTerms): ChatModel {
    const settings = this.settingsOf(pinned);
    const { limits, ...address } = { limits: BACKEND_LIMITS, ...settings };
    const piped = this.pipeline.wrap(model, {
      ...terms,
      name,
      identity: [address, meaningOf(pinned)],
      provider: { name: pinned.provider, limits },
      price: this.priceOf(pinned),
      cache: terms.cache !== false && !isEditable(pinned),
      refresh: terms.cache !== true && !cannotChange(pinned, settings),
    });
    return {
      chat: (request, options) => piped.chat(withChatDefaults(request, pinned.defaults), options),
      close: () => piped.close(),
    };
  }

  private priceOf(pinned: PinnedChatModel): Price | undefined {
    return pinned.defaults?.price ?? (this.settingsOf(pinned).type === "local" ? FREE : undefined);
  }

  private settingsOf({ provider }: PinnedChatModel): ProviderConfig {
    const settings = this.config.providers[provider];
    if (settings) return settings;
    throw new TunesmithError("invalid_config", `The provider "${provider}" is no longer in the config. Put it back.`);
  }
}

/** All of a model but what goes into each request, such as its system prompt, or has no bearing on a reply. */
function meaningOf(pinned: PinnedChatModel): object {
  return {
    ...pinned,
    defaults: undefined,
    prompt: undefined,
    systemPrompt: undefined,
    pinnedOn: undefined,
    server: undefined,
  };
}

/** A folder has no revision, so nothing would tell the cache that its weights had changed. */
function isEditable(pinned: PinnedChatModel): boolean {
  return !isChatOnly(pinned) && pinned.base.revision === undefined && pinned.base.source !== BUILTIN_TINY;
}

/** A server can be restarted with other weights under the same name, and a maker can point a name at a new model. */
function cannotChange(pinned: PinnedChatModel, settings: ProviderConfig): boolean {
  if (!isChatOnly(pinned)) return settings.type === "local" || pinned.samplerPath !== undefined;
  const isMakersOwn = !("base_url" in settings && settings.base_url) && !("command" in settings && settings.command);
  return isMakersOwn && DATED_SNAPSHOT.test(pinned.model);
}

function serverOf(settings: ProviderConfig): string {
  const address = "base_url" in settings ? settings.base_url : "command" in settings ? settings.command : undefined;
  return `${address?.replace(/\/+$/, "") ?? "its default address"} (type ${settings.type})`;
}

function withChatDefaults(request: ChatRequest, defaults: ChatDefaults | undefined): ChatRequest {
  return {
    ...request,
    messages: withSystemPrompt(request.messages, defaults),
    generation: withDefaults(generationOf(defaults), request.generation),
  };
}
