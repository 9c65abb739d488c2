import { inject, injectable, preDestroy } from "inversify";
import { getOrCreate } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { BUILTIN_TINY } from "../../domain/models/base-model.ts";
import type { Price } from "../../domain/models/calls/settings.ts";
import { type ChatDefaults, generationOf, withDefaults, withSystemPrompt } from "../../domain/models/chat-defaults.ts";
import { isChatOnly, type PinnedChatModel } from "../../domain/models/pinned-model.ts";
import type { ChatModel, ChatRequest } from "../../ports/chat-model.ts";
import type { Clock } from "../../ports/clock.ts";
import type { DownloadOptions } from "../../ports/model-hub.ts";
import type { Config, ProviderConfig } from "../config/config.ts";
import { type ProviderChatFactory, TOKENS } from "../tokens.ts";
import type { CallTarget } from "./calls/call.ts";
import { BACKEND_LIMITS, FREE } from "./calls/call.ts";
import { CallPipeline } from "./calls/call-pipeline.ts";
import { requirePrice } from "./calls/cost.ts";
import { ExportedSamplers } from "./exported-samplers.ts";
import { type LoadedModel, Models, openSampler } from "./models.ts";
import { Predictors } from "./predictors.ts";
import { type ChatSampler, SamplerChatModel } from "./sampler-chat-model.ts";
import { SharedSampler } from "./shared-sampler.ts";
import { predictorChat, withTunedSettings } from "./tuned-chat.ts";

/** Matches a dated model name, such as gpt-4o-2024-08-06. Vendors do not change the model behind such a name. */
const DATED_SNAPSHOT = /-20\d\d-?\d\d-?\d\d$/;

interface ChatRunOptions extends Pick<CallTarget, "runId" | "maxCost"> {
  /** Whether to reuse cached replies. By default they are reused only if the model cannot have changed. */
  readonly cache?: boolean;
}

/** A model's tokens, for calls that are not chats. `target` describes the model to the call pipeline. */
export interface ServedSampler {
  readonly model: LoadedModel;
  readonly sampler: Pick<SharedSampler, "sample" | "score">;
  readonly target: CallTarget;
}

/** Opens any model for chat, with its configured defaults and the call middleware. The caller must close the result. */
@injectable()
export class ChatModels {
  private readonly shared = new Map<string, SharedSampler>();

  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.openProviderChat) private readonly openProviderChat: ProviderChatFactory,
    @inject(Models) private readonly models: Models,
    @inject(CallPipeline) private readonly pipeline: CallPipeline,
    @inject(Predictors) private readonly predictors: Predictors,
    @inject(ExportedSamplers) private readonly exports: ExportedSamplers,
  ) {}

  /** Throws before a run starts if it has a budget that cannot be enforced, because the model has no price. */
  checkBudget(name: string, pinned: PinnedChatModel, maxCost: number | undefined): void {
    if (maxCost !== undefined) requirePrice({ name, price: this.priceOf(pinned) });
  }

  /** Records the provider's address in a pinned model, so that the run cannot continue on another server. */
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

  /** Opens a model for a run. Any weights are downloaded and loaded now, so that the run can show the progress. */
  async open(
    name: string,
    pinned: PinnedChatModel,
    runOptions: ChatRunOptions,
    fetching?: DownloadOptions,
  ): Promise<ChatModel> {
    // With Postgres, each node may reach the provider at a different address, so it is checked only on resume.
    if (this.config.database.type !== "postgres") this.checkServer(name, pinned);
    const samplerFor = (loaded: LoadedModel): Promise<ChatSampler> => {
      const { exported } = loaded.pinned;
      return exported ? this.exports.open(name, loaded, exported, fetching) : openSampler(loaded, fetching);
    };
    return this.assemble(name, pinned, runOptions, samplerFor, fetching);
  }

  /** Opens a model for one API request. This is cheap, because requests share the sampler. Replies are not cached. */
  async openToServe(name: string, pinned: PinnedChatModel): Promise<ChatModel> {
    return this.assemble(name, pinned, { cache: false }, (loaded) => {
      const sampler = this.share(loaded);
      return { sample: sampler.sample.bind(sampler), close: async () => {} };
    });
  }

  /** Gives the sampler that API requests share. Throws `unsupported_model` for a model that can only chat. */
  async openSamplerToServe(name: string, pinned: PinnedChatModel): Promise<ServedSampler> {
    const model = await this.models.load(pinned);
    return { model, sampler: this.share(model), target: this.targetOf(name, pinned, { cache: false }) };
  }

  /** A JSON value that identifies the model for caching. Undefined if the model can change without notice. */
  lastingIdentity(pinned: PinnedChatModel): unknown {
    // The date is left out, or a pipeline would pay for every reply again each day.
    const fields = { ...identityFields(pinned), promptDate: undefined };
    const address = { ...this.settingsOf(pinned), limits: undefined };
    const versions = this.pipeline.custom.map(({ version }) => version);
    // Unlike a module, an object from the embedding program has no hash that would show a change.
    const hasUnknownCode = (address.type === "custom" && !address.hash) || versions.includes(undefined);
    return isEditable(pinned) || hasUnknownCode ? undefined : [address, fields, ...versions];
  }

  @preDestroy()
  async close(): Promise<void> {
    await Promise.all(Array.from(this.shared.values(), (sampler) => sampler.release()));
  }

  /** Wraps a model so that a request gets its defaults, then a tune run's settings, and then the middleware. */
  private async assemble(
    name: string,
    pinned: PinnedChatModel,
    runOptions: ChatRunOptions,
    samplerFor: (model: LoadedModel) => ChatSampler | Promise<ChatSampler>,
    fetching?: DownloadOptions,
  ): Promise<ChatModel> {
    const { tuned } = pinned;
    const stored = tuned?.predictor ?? tuned?.examples?.index;
    const predictor = stored && (await this.predictors.open(stored, { ...fetching, runId: runOptions.runId }));
    const bare =
      predictor && tuned?.predictor
        ? predictorChat(predictor, tuned)
        : await this.connect(pinned, samplerFor, fetching);
    const piped = this.pipeline.wrap(bare, this.targetOf(name, pinned, runOptions));
    const model = tuned && !tuned.predictor ? withTunedSettings(piped, tuned, predictor) : piped;
    return {
      chat: (request, options) => model.chat(withChatDefaults(request, pinned.defaults), options),
      close: () => model.close(),
    };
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

  private share(model: LoadedModel): SharedSampler {
    const { provider, base, samplerPath, steering } = model.pinned;
    const key = JSON.stringify([provider, base.source, base.revision, samplerPath, steering]);
    // The tokenizer is left out, or the shared sampler would keep it in memory for as long as the server runs.
    const weights = { backend: model.backend, pinned: model.pinned };
    const open = (signal: AbortSignal) => openSampler(weights, { signal });
    return getOrCreate(this.shared, key, () => new SharedSampler(open, this.clock));
  }

  private targetOf(name: string, pinned: PinnedChatModel, runOptions: ChatRunOptions): CallTarget {
    const settings = this.settingsOf(pinned);
    const { limits, ...address } = { limits: BACKEND_LIMITS, ...settings };
    return {
      ...runOptions,
      name,
      identity: [address, identityFields(pinned)],
      provider: { name: pinned.provider, limits },
      price: this.priceOf(pinned),
      cache: runOptions.cache !== false && !isEditable(pinned),
      refresh: runOptions.cache !== true && !cannotChange(pinned, settings),
      // A predictor would take a request to repair its reply for one more text to label.
      ...(pinned.tuned?.predictor && { repairs: 0 }),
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

/** The fields of a pinned model that affect its replies and, unlike the system prompt, are not in each request. */
function identityFields(pinned: PinnedChatModel): object {
  return {
    ...pinned,
    defaults: undefined,
    prompt: undefined,
    systemPrompt: undefined,
    pinnedOn: undefined,
    server: undefined,
  };
}

/** Whether a model is a local folder, which has no revision to tell the cache that its weights changed. */
function isEditable(pinned: PinnedChatModel): boolean {
  return !isChatOnly(pinned) && pinned.base.revision === undefined && pinned.base.source !== BUILTIN_TINY;
}

/**
 * Whether a model's name always means the same weights. A server can be restarted with other weights, and a vendor can
 * point an undated name at a new model.
 */
function cannotChange(pinned: PinnedChatModel, settings: ProviderConfig): boolean {
  if (pinned.tuned?.predictor) return true;
  if (!isChatOnly(pinned)) return settings.type === "local" || pinned.samplerPath !== undefined;
  if (settings.type === "custom") return false;
  const isVendorHosted = !("base_url" in settings && settings.base_url) && !("command" in settings && settings.command);
  return isVendorHosted && DATED_SNAPSHOT.test(pinned.model);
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
