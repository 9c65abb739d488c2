import { inject, injectable } from "inversify";
import { orUndefined, TunesmithError } from "../../domain/errors.ts";
import { chatDefaultsSchema, withDefaults } from "../../domain/models/chat-defaults.ts";
import { isStockEmbedder } from "../../domain/models/embedding-model.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import {
  type ChatOnlyModel,
  isChatOnly,
  type PinnedChatModel,
  type PinnedModel,
} from "../../domain/models/pinned-model.ts";
import type { SteeringOptions } from "../../domain/models/steering.ts";
import { specError } from "../../domain/validation.ts";
import type { Backend } from "../../ports/backend.ts";
import type { DownloadOptions, ModelHub } from "../../ports/model-hub.ts";
import type { Sampler } from "../../ports/sampler.ts";
import type { TokenizerLoader } from "../../ports/tokenizer-loader.ts";
import { ProcessOffloader } from "../process-pool/offloader.ts";
import { type DirectionSource, TOKENS } from "../tokens.ts";
import { FormatCache } from "./format-cache.ts";
import {
  type CheckpointLineage,
  ModelNames,
  type ModelOverrides,
  type NamedModel,
  type UnpinnedModel,
} from "./model-names.ts";
import { PeftAdapters } from "./peft-adapters.ts";
import { Prompts } from "./prompts.ts";

const defaultsOfEntry = chatDefaultsSchema.strip();

/** Overrides for a chat model. `steering` replaces any steering in the model's config entry. */
type ChatModelOverrides = ModelOverrides & { readonly steering?: SteeringOptions };

/** A model with its tokenizer, renderer and back end ready. Its weights are not loaded. */
export interface LoadedModel extends LoadedChatFormat {
  readonly pinned: PinnedModel;
  readonly backend: Backend;
  readonly contextLength: number | undefined;
}

export function openSampler(
  { backend, pinned: { base, samplerPath, steering } }: Pick<LoadedModel, "backend" | "pinned">,
  fetching?: DownloadOptions,
): Promise<Sampler> {
  return backend.openSampler({ model: base, samplerPath, steering }, fetching);
}

/** Resolves any model name. No method downloads a base model's weights or calls a chat provider. */
@injectable()
export class Models {
  private readonly formats: FormatCache;

  constructor(
    @inject(ModelNames) private readonly names: ModelNames,
    @inject(TOKENS.hub) hub: ModelHub,
    @inject(TOKENS.tokenizers) tokenizers: TokenizerLoader,
    @inject(TOKENS.backends) private readonly backends: ReadonlyMap<string, Backend>,
    @inject(Prompts) private readonly prompts: Prompts,
    @inject(TOKENS.directions) private readonly directions: DirectionSource,
    @inject(ProcessOffloader) offloader: ProcessOffloader,
    @inject(PeftAdapters) private readonly adapters: PeftAdapters,
  ) {
    this.formats = new FormatCache(hub, tokenizers, offloader);
  }

  /** Pins a model for chat, which every model supports. Pass the result to `ChatModels` to open it. */
  async pin(name: string, choices: ChatModelOverrides = {}): Promise<PinnedChatModel> {
    const named = await this.choose(name, choices);
    const entry = this.names.entry(name);
    const where = choices.steering ? "steering" : `models.${name}.steering`;
    const model = await this.steer(named, choices.steering ?? entry?.steering, where);
    const { system_prompt = isChatOnly(model) ? undefined : model.systemPrompt, ...others } = withDefaults(
      named.defaults,
      defaultsOfEntry.parse(entry ?? {}),
    );
    const defaults = system_prompt ? { system_prompt, ...others } : others;
    if (entry?.prompt === undefined) return { ...model, defaults };
    const prompt = await this.prompts.pin(entry.prompt, `models.${name}.prompt`);
    return { ...model, defaults: { ...defaults, system_prompt: prompt.text }, prompt };
  }

  /** A model's provider, and whether that provider can inspect activations. Loads nothing. */
  async locate(name: string): Promise<{ provider: string; inspects: boolean }> {
    const { provider } = await this.names.choose(name, {});
    return { provider, inspects: this.backends.get(provider)?.openInspector !== undefined };
  }

  /** Pins a model for token-level work, such as training, and checks that its back end can run it. */
  async resolve(name: string, choices: ModelOverrides = {}): Promise<LoadedModel> {
    const entry = this.names.entry(name);
    if (!entry?.steering) return this.load(await this.choose(name, choices));
    throw new TunesmithError(
      "unsupported_model",
      `${name} is steered, and steering is applied as it replies and is no part of its weights, so it cannot be ` +
        `trained, exported or given to a Tinker client. Use ${entry.model} without \`steering\`, or name it as a distill run's teacher.`,
    );
  }

  /** Loads a model's chat format, even if no back end can run the model. */
  async format(name: string, choices: ModelOverrides = {}, fetching?: DownloadOptions): Promise<LoadedChatFormat> {
    return this.formats.get(requireTokenAccess(await this.choose(name, choices, fetching)), fetching);
  }

  /** A model's context length, or undefined if its back end cannot run it, as with a folder of tokenizer files. */
  async contextLength(name: string): Promise<number | undefined> {
    const loading = this.choose(name, {}).then((named) => this.load(named));
    return (await orUndefined(loading, "unsupported_model", "model_too_large"))?.contextLength;
  }

  async load(
    named: (UnpinnedModel | ChatOnlyModel) & Pick<PinnedChatModel, "pinnedOn">,
    fetching?: DownloadOptions,
  ): Promise<LoadedModel> {
    const model = requireTokenAccess(named);
    const backend = this.backendOf(model.provider);
    const dated = { ...model, promptDate: model.promptDate ?? named.pinnedOn };
    const { base, promptDate, ...format } = await this.formats.get(dated, fetching);
    const { contextLength } = await backend.describe(base);
    const { rendererName: renderer, systemPrompt } = format;
    return {
      ...format,
      pinned: { ...model, base, renderer, systemPrompt, promptDate },
      backend,
      contextLength,
    };
  }

  lineage(name: string): Promise<CheckpointLineage | undefined> {
    return this.names.lineage(name);
  }

  /** Looks a name up, and then in its folder or repository, which may hold a PEFT adapter. */
  private async choose(name: string, choices: ModelOverrides, fetching?: DownloadOptions): Promise<NamedModel> {
    const named = await this.names.choose(name, choices);
    const entry = this.names.entry(name);
    if (!isChatOnly(named) && !named.samplerPath && !named.tuned && this.backends.has(named.provider)) {
      return this.adapters.pin(requireTokenAccess(named), entry, fetching);
    }
    if (entry?.base_model === undefined) return named;
    throw new TunesmithError(
      "unsupported_model",
      `models.${name}: base_model is only for a PEFT adapter on \`local\`.`,
    );
  }

  private async steer(
    named: UnpinnedModel | ChatOnlyModel,
    choice: SteeringOptions | undefined,
    where: string,
  ): Promise<PinnedModel | ChatOnlyModel> {
    const backend = this.backends.get(named.provider);
    if (choice && !backend?.residualStream) {
      const reason = `steering edits activations, and "${named.provider}" does not expose them.`;
      throw new TunesmithError("unsupported_model", `${where}: ${reason} Use a model on \`local\`.`);
    }
    if (isChatOnly(named)) return named;
    const { pinned } = await this.load(named);
    const stream = choice && (await backend?.residualStream?.(pinned.base));
    return stream ? { ...pinned, steering: await this.directions.pin(choice, stream, where) } : pinned;
  }

  private backendOf(provider: string): Backend {
    const backend = this.backends.get(provider);
    if (backend) return backend;
    const known = [...this.backends.keys()].join(", ");
    throw specError("backend", `there is no provider "${provider}" that trains and samples. Use: ${known}.`);
  }
}

function requireTokenAccess(model: (UnpinnedModel | ChatOnlyModel) & Pick<PinnedChatModel, "tuned">): UnpinnedModel {
  if (model.tuned?.predictor) {
    const fact = `This model of ${model.tuned.run} is a ${model.tuned.predictor.type} predictor, not a language model`;
    throw new TunesmithError("unsupported_model", `${fact}, and this needs a language model's tokens or weights.`);
  }
  if (!isChatOnly(model)) {
    if (!isStockEmbedder(model.base.source)) return model;
    throw new TunesmithError(
      "unsupported_model",
      `${model.base.source} is an embedding model, so it cannot chat or be trained. Use it with POST /v1/embeddings.`,
    );
  }
  throw new TunesmithError(
    "unsupported_model",
    `"${model.provider}" offers ${model.model} only for chat, and this needs its tokens or its weights. ` +
      "Use a model on `local` or on a provider of type tinker.",
  );
}
