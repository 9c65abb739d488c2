import { inject, injectable, preDestroy } from "inversify";
import { LRUCache } from "lru-cache";
import type { Matrix } from "../../domain/analysis/nd-array.ts";
import { chunks, getOrCreate, range } from "../../domain/collections.ts";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import type { BaseModel } from "../../domain/models/base-model.ts";
import {
  BUILTIN_EMBEDDER,
  DEFAULT_EMBEDDER,
  isStockEmbedder,
  type PinnedEmbedder,
} from "../../domain/models/embedding-model.ts";
import { HubOfflineError, REPO_ID } from "../../domain/models/hub.ts";
import { isChatOnly } from "../../domain/models/pinned-model.ts";
import type { Embedder, EmbeddingResult } from "../../ports/embedder.ts";
import type { DownloadOptions, ModelHub } from "../../ports/model-hub.ts";
import { forEachConcurrently } from "../concurrency/for-each-concurrently.ts";
import { type Config, canEmbed, LOCAL_PROVIDER } from "../config/config.ts";
import { type EmbedderFactory, TOKENS } from "../tokens.ts";
import type { CallTarget } from "./calls/call.ts";
import { BACKEND_LIMITS, FREE } from "./calls/call.ts";
import { CallPipeline } from "./calls/call-pipeline.ts";
import { requirePrice } from "./calls/cost.ts";
import { ModelNames } from "./model-names.ts";

/** How many batches one call to `embed` sends at once. The provider's own limits apply over all calls as well. */
const BATCHES_IN_FLIGHT = 4;
/** A batch for `embedWords` ends once it has this many words, which bounds the size of its reply. */
const WORDS_A_BATCH = 8192;
const RECHECK_HUB_MS = 300_000;

type EmbedderFiles = Pick<PinnedEmbedder, "revision" | "format">;

export type EmbedOptions = DownloadOptions & Pick<CallTarget, "runId" | "maxCost">;

/** Embeds texts with any embedding model, given its name. */
@injectable()
export class Embeddings {
  private readonly embedders = new Map<string, Embedder>();
  private readonly files = new LRUCache<string, EmbedderFiles>({ max: 64, ttl: RECHECK_HUB_MS });

  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.hub) private readonly hub: ModelHub,
    @inject(TOKENS.openEmbedder) private readonly openEmbedder: EmbedderFactory,
    @inject(ModelNames) private readonly names: ModelNames,
    @inject(CallPipeline) private readonly pipeline: CallPipeline,
  ) {}

  /**
   * Resolves a name to a provider, model and revision that can be stored, without downloading any weights. A precision
   * of `int8` makes a model in safetensors over twice as fast and slightly less exact. Other models ignore it.
   */
  async pin(
    name: string = DEFAULT_EMBEDDER,
    { precision }: Pick<PinnedEmbedder, "precision"> = {},
  ): Promise<PinnedEmbedder> {
    const named = await this.names.choose(name, {});
    const { provider } = named;
    if (isChatOnly(named)) return this.requireAllowed({ name, provider, model: named.model });
    if (named.samplerPath) throw notAnEmbedder(`${name} is a checkpoint of a chat model.`);
    const pinned = { name, provider, model: named.base.source };
    const hasFiles = this.isLocal(pinned) && pinned.model !== BUILTIN_EMBEDDER;
    const files: EmbedderFiles = hasFiles ? await this.filesOf(named.base) : {};
    return this.requireAllowed({ ...pinned, ...files, ...(files.format && precision && { precision }) });
  }

  /** Throws if `maxCost` is set but the model has no price, so that such a run is refused before it starts. */
  checkBudget(pinned: PinnedEmbedder, maxCost: number | undefined): void {
    if (maxCost !== undefined) requirePrice(this.targetOf(pinned));
  }

  /** Embeds any number of texts, in batches. The first call downloads a local model's weights. */
  async embed(pinned: PinnedEmbedder, texts: readonly string[], options: EmbedOptions = {}): Promise<EmbeddingResult> {
    const { runId, maxCost, onDownload, signal = new AbortController().signal } = options;
    const embedder = this.embedderOf(this.requireAllowed(pinned));
    const embedBatch = this.pipeline.wrapEmbedder(embedder, { ...this.targetOf(pinned), runId, maxCost });
    const order = this.isLocal(pinned) ? shortestFirst(texts) : range(texts.length);
    const batches = chunks(order, embedder.batchSize);
    const vectors = new Array<Float32Array>(texts.length);
    let tokens: number | null = 0;
    await forEachConcurrently(batches, { concurrency: BATCHES_IN_FLIGHT, signal }, async (batch, signal) => {
      const part = await embedBatch(pick(texts, batch), { signal, onDownload });
      for (const [at, index] of batch.entries()) vectors[index] = part.vectors[at] as Float32Array;
      tokens = tokens === null || part.tokens === null ? null : tokens + part.tokens;
    });
    return { vectors, tokens };
  }

  /** Gives each word of each text a vector, as `Embedder.embedWords` describes. Only a local model can do this. */
  async embedWords(
    pinned: PinnedEmbedder,
    texts: readonly (readonly string[])[],
    { signal, onDownload }: DownloadOptions = {},
  ): Promise<Matrix[]> {
    const embedder = this.embedderOf(this.requireAllowed(pinned));
    if (!embedder.embedWords) {
      throw new TunesmithError(
        "unsupported_model",
        `${pinned.name} is on "${pinned.provider}", which embeds only whole texts. For a vector for each word, use a ` +
          `local model, such as ${DEFAULT_EMBEDDER}.`,
      );
    }
    const results = new Array<Matrix>(texts.length);
    for (const batch of wordBatches(texts, embedder.batchSize)) {
      const part = await embedder.embedWords(pick(texts, batch), { signal, onDownload });
      for (const [at, index] of batch.entries()) results[index] = part[at] as Matrix;
    }
    return results;
  }

  @preDestroy()
  async close(): Promise<void> {
    await Promise.all(Array.from(this.embedders.values(), (embedder) => embedder.close()));
  }

  /** Checked on every use, because the config may have changed since the model was pinned. */
  private requireAllowed(pinned: PinnedEmbedder): PinnedEmbedder {
    const { name, provider, model, format } = pinned;
    const settings = this.config.providers[provider];
    if (!this.isLocal(pinned)) {
      if (settings && canEmbed(settings)) return pinned;
      throw notAnEmbedder(`${name} is on "${provider}", which has no embeddings.`);
    }
    if (this.isTrusted(model) || (format === "safetensors" && REPO_ID.test(model))) return pinned;
    throw notAnEmbedder(`${name} is an ONNX model or a folder that the config does not list.`);
  }

  /** An ONNX graph is a program, so only the config may allow one to run, and never a request. Weights are data. */
  private isTrusted(model: string): boolean {
    return isStockEmbedder(model) || Object.values(this.config.models).some((entry) => entry.model === model);
  }

  private isLocal({ provider }: PinnedEmbedder): boolean {
    const type = this.config.providers[provider]?.type;
    // A back end that replaces `local` has no encoders, so the engine's own stay in use.
    return type === "local" || (type === "custom" && provider === LOCAL_PROVIDER);
  }

  private async filesOf(model: BaseModel): Promise<EmbedderFiles> {
    const key = JSON.stringify([model.source, model.revision]);
    const known = this.files.get(key);
    if (known) return known;
    const files = await this.chooseFiles(model);
    this.files.set(key, files);
    return files;
  }

  /** Chooses a model's ONNX graph if it has one that may run, and otherwise its safetensors. */
  private async chooseFiles(model: BaseModel): Promise<EmbedderFiles> {
    let noGraph = "";
    if (this.isTrusted(model.source)) {
      try {
        return { revision: (await this.hub.fetch(model, "graph_description")).revision };
      } catch (error) {
        if (hasCode(error, "unsupported_model")) noGraph = `${error.message} `;
        else if (!(error instanceof HubOfflineError)) throw error;
      }
    }
    try {
      return { revision: (await this.hub.fetch(model, "encoder_description")).revision, format: "safetensors" };
    } catch (error) {
      throw hasCode(error, "unsupported_model") ? notAnEmbedder(noGraph + error.message) : error;
    }
  }

  private embedderOf(pinned: PinnedEmbedder): Embedder {
    const key = JSON.stringify([pinned.provider, pinned.model, pinned.revision, pinned.format, pinned.precision]);
    return getOrCreate(this.embedders, key, () => this.openEmbedder(pinned));
  }

  private targetOf({ name, ...identity }: PinnedEmbedder): CallTarget {
    const settings = this.config.providers[identity.provider];
    const remote = settings && canEmbed(settings) ? settings : undefined;
    return {
      name,
      identity,
      provider: { name: identity.provider, limits: remote?.limits ?? BACKEND_LIMITS },
      price: this.names.entry(name)?.price ?? (remote ? undefined : FREE),
      cache: false,
    };
  }
}

/** Returns the indices of texts by length. A local model is fastest on a batch of texts of similar length. */
function shortestFirst(texts: readonly { readonly length: number }[]): number[] {
  const lengths = texts.map(({ length }) => length);
  return range(texts.length).sort((a, b) => (lengths[a] as number) - (lengths[b] as number));
}

function* wordBatches(texts: readonly (readonly string[])[], maxTexts: number): Generator<number[]> {
  let batch: number[] = [];
  let words = 0;
  for (const index of shortestFirst(texts)) {
    words += texts[index]?.length ?? 0;
    if (batch.push(index) < maxTexts && words < WORDS_A_BATCH) continue;
    yield batch;
    [batch, words] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

function pick<Item>(items: readonly Item[], indices: readonly number[]): Item[] {
  return indices.map((index) => items[index] as Item);
}

function notAnEmbedder(reason: string): TunesmithError {
  return new TunesmithError(
    "unsupported_model",
    `${reason} To embed, use ${DEFAULT_EMBEDDER}, ${BUILTIN_EMBEDDER}, the Hub id of an encoder with safetensors, ` +
      "provider:model on a provider of type openai or gemini, or an ONNX model listed under `models` in the config.",
  );
}
