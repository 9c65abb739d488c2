import { inject, injectable } from "inversify";
import { LRUCache } from "lru-cache";
import type { NdArray } from "../../domain/analysis/nd-array.ts";
import { vectorOf } from "../../domain/analysis/nd-array.ts";
import { whenEventLoopIsFree } from "../../domain/event-loop.ts";
import type { PinnedEmbedder } from "../../domain/models/embedding-model.ts";
import type { SavedPredictor } from "../../domain/tuning/predictor.ts";
import type { Predictor, PredictorInput, PredictorType } from "../../domain/tuning/predictor-types.ts";
import { PREDICTOR_FILES, PREDICTOR_LOADERS, predictorInput } from "../../domain/tuning/predictor-types.ts";
import { wordsOf } from "../../domain/tuning/tagger/words.ts";
import type { StoredPredictor } from "../../domain/tuning/tuned-model.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";
import { groupCommit } from "../concurrency/group-commit.ts";
import { TOKENS } from "../tokens.ts";
import type { EmbedOptions } from "./embeddings.ts";
import { Embeddings } from "./embeddings.ts";
import { IDLE_MS } from "./shared-sampler.ts";

/** Saves and loads the predictors that tune runs fit, and computes the embeddings that they read. */
@injectable()
export class Predictors {
  private readonly loaded = new LRUCache<string, Predictor, StoredPredictor>({
    max: 4,
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    // A caller still needs its predictor if others push it out of the cache while it loads.
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context }) => PREDICTOR_LOADERS[context.type](await this.read(context)),
  });

  constructor(
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.tensorFiles) private readonly tensorFiles: TensorFiles,
    @inject(Embeddings) private readonly embeddings: Embeddings,
  ) {}

  async save({ key }: StoredPredictor, predictor: Predictor): Promise<void> {
    const { config, tensors } = predictor.save();
    await this.artifacts.write(`${key}/${PREDICTOR_FILES.tensors}`, this.tensorFiles.encode(tensors));
    await this.artifacts.write(`${key}/${PREDICTOR_FILES.config}`, JSON.stringify(config));
    this.loaded.set(key, predictor);
  }

  async read({ key }: StoredPredictor): Promise<SavedPredictor> {
    const config = await this.artifacts.read(`${key}/${PREDICTOR_FILES.config}`);
    const tensors = await this.artifacts.read(`${key}/${PREDICTOR_FILES.tensors}`);
    return { config: JSON.parse(new TextDecoder().decode(config)), tensors: this.tensorFiles.decode(tensors, key) };
  }

  /** Embeds texts with one model as a predictor of this type reads them: whole, or word by word for a tagger. */
  async embed(
    type: PredictorType,
    embedder: PinnedEmbedder,
    texts: readonly string[],
    options: EmbedOptions,
  ): Promise<NdArray[]> {
    if (type === "tagger") return this.embeddings.embedWords(embedder, texts.map(wordsOf), options);
    return (await this.embeddings.embed(embedder, texts, options)).vectors.map(vectorOf);
  }

  /** Loads a predictor. Texts that it is asked about at the same time are embedded together. */
  async open(stored: StoredPredictor, options: EmbedOptions): Promise<OpenPredictor> {
    const predictor = await this.loaded.forceFetch(stored.key, { context: stored });
    const embedTogether = groupCommit<{ text: string; embeddings: NdArray[] }>(async (asked) => {
      for (const embedder of stored.embedders) {
        const texts = asked.map(({ text }) => text);
        const embedded = await this.embed(stored.type, embedder, texts, options);
        for (const [at, embedding] of embedded.entries()) asked[at]?.embeddings.push(embedding);
      }
    });
    return async (text, signal, use) => {
      const embeddings: NdArray[] = [];
      await unlessAborted(embedTogether({ text, embeddings }), signal);
      return whenEventLoopIsFree(() => {
        signal?.throwIfAborted();
        return use(predictor, predictorInput(stored.type, text, embeddings));
      });
    };
  }
}

/** Embeds a text, and then calls `use` with the predictor and its input. */
export type OpenPredictor = <T>(
  text: string,
  signal: AbortSignal | undefined,
  use: (predictor: Predictor, input: PredictorInput) => T,
) => Promise<T>;
