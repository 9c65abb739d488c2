import { hash } from "node:crypto";
import type { NdArray } from "../../../domain/analysis/nd-array.ts";
import { sliceOf, stackRows } from "../../../domain/analysis/nd-array.ts";
import { chunks, getOrCreate } from "../../../domain/collections.ts";
import { orUndefined } from "../../../domain/errors.ts";
import { mapWithPauses } from "../../../domain/event-loop.ts";
import type { PinnedEmbedder } from "../../../domain/models/embedding-model.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import type { PredictorInput, PredictorType } from "../../../domain/tuning/predictor-types.ts";
import { predictorInput } from "../../../domain/tuning/predictor-types.ts";
import type { StoredPredictor } from "../../../domain/tuning/tuned-model.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { TensorFiles } from "../../../ports/tensor-files.ts";
import type { Predictors } from "../../models/predictors.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { TimeBudget } from "./time-budget.ts";

/** The first texts load the model, and the next ones measure its speed. */
const WARM_UP_ROWS = 4;
const PROBE = { rows: 128, characters: 30_000 };
const CHUNK_ROWS = 1024;

/** The embeddings of a tune run's training and validation rows, each computed once. */
export class ExampleEmbeddings {
  private readonly known = new Map<string, Map<Example, NdArray>>();

  constructor(
    private readonly run: RunContext,
    private readonly budget: TimeBudget,
    private readonly train: readonly Example[],
    private readonly services: { predictors: Predictors; artifacts: ArtifactStore; tensorFiles: TensorFiles },
  ) {}

  /** Estimates the seconds to embed the training rows that are not embedded yet, and `others` more like them. */
  async secondsFor(type: PredictorType, embedder: PinnedEmbedder, others: number): Promise<number> {
    const known = await this.knownBy(type, embedder);
    const missing = this.train.filter((example) => !known.has(example));
    if (missing.length === 0) return 0;
    await this.embed(type, embedder, missing.slice(0, WARM_UP_ROWS));
    let characters = 0;
    const probe = missing.slice(WARM_UP_ROWS, WARM_UP_ROWS + PROBE.rows).filter(({ text }, at) => {
      characters += text.length;
      return at < WARM_UP_ROWS || characters <= PROBE.characters;
    });
    const began = this.budget.elapsed;
    await this.embed(type, embedder, probe);
    return ((this.budget.elapsed - began) / (probe.length || 1)) * (missing.length - probe.length + others);
  }

  /** The inputs of a predictor for these rows. Rejects with the reason of `signal` if that aborts first. */
  async inputsOf(
    { type, embedders }: Pick<StoredPredictor, "type" | "embedders">,
    examples: readonly Example[],
    signal?: AbortSignal,
  ): Promise<PredictorInput[]> {
    const tables: Map<Example, NdArray>[] = [];
    for (const embedder of embedders) {
      const known = await this.knownBy(type, embedder);
      const wasComplete = this.train.every((example) => known.has(example));
      const missing = examples.filter((example) => !known.has(example));
      for (const some of chunks(missing, CHUNK_ROWS)) await this.embed(type, embedder, some, signal);
      if (!wasComplete && type !== "tagger") await this.store(embedder, known);
      tables.push(known);
    }
    return mapWithPauses(examples, (example) =>
      predictorInput(
        type,
        example.text,
        tables.map((table) => table.get(example) as NdArray),
      ),
    );
  }

  removeFiles(): Promise<void> {
    return this.services.artifacts.removeFolder(`runs/${this.run.id}/embeddings`);
  }

  private async embed(type: PredictorType, embedder: PinnedEmbedder, examples: readonly Example[], stop?: AbortSignal) {
    const { run, budget } = this;
    const signal = stop ? AbortSignal.any([run.signal, stop]) : run.signal;
    const texts = examples.map(({ text }) => text);
    const embedded = await this.services.predictors.embed(type, embedder, texts, {
      ...budget.fetching,
      signal,
      runId: run.id,
    });
    const known = await this.knownBy(type, embedder);
    for (const [at, example] of examples.entries()) known.set(example, embedded[at] as NdArray);
  }

  /** The embeddings so far, starting with those that an earlier attempt stored. Those of words are too large to store. */
  private async knownBy(type: PredictorType, embedder: PinnedEmbedder): Promise<Map<Example, NdArray>> {
    const key = `${type === "tagger" ? "words" : "texts"} ${embedder.name}`;
    if (!this.known.has(key) && type !== "tagger") {
      const { artifacts, tensorFiles } = this.services;
      const bytes = await orUndefined(artifacts.read(this.fileOf(embedder)), "not_found");
      const { vectors } = bytes ? tensorFiles.decode(bytes, this.fileOf(embedder)) : { vectors: undefined };
      this.known.set(key, new Map(vectors && this.train.map((example, row) => [example, sliceOf(vectors, row)])));
    }
    return getOrCreate(this.known, key, () => new Map());
  }

  private async store(embedder: PinnedEmbedder, known: ReadonlyMap<Example, NdArray>): Promise<void> {
    const rows = this.train.flatMap((example) => known.get(example) ?? []);
    if (rows.length < this.train.length) return;
    const vectors = stackRows(rows.map(({ data }) => ({ data, dims: [1, data.length] })));
    await this.services.artifacts.write(this.fileOf(embedder), this.services.tensorFiles.encode({ vectors }));
  }

  private fileOf({ name }: PinnedEmbedder): string {
    return `runs/${this.run.id}/embeddings/${hash("sha256", name).slice(0, 16)}.safetensors`;
  }
}
