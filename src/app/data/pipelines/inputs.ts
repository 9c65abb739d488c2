import { inject, injectable } from "inversify";
import { parseDatasetRef, pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import type { ModelFingerprint, PipelineInputs, PipelineSpec } from "../../../domain/data/pipelines/pipeline-spec.ts";
import { embeddersOf, modelsOf } from "../../../domain/data/pipelines/steps/steps.ts";
import { generationOf } from "../../../domain/models/chat-defaults.ts";
import type { PinnedEmbedder } from "../../../domain/models/embedding-model.ts";
import { describeCheckpointPath } from "../../../domain/models/peft-adapter.ts";
import { isChatOnly, type PinnedChatModel, type PinnedModels } from "../../../domain/models/pinned-model.ts";
import { promptRef } from "../../../domain/models/prompts.ts";
import { describeSteering } from "../../../domain/models/steering.ts";
import { Embeddings } from "../../models/embeddings.ts";
import { Models } from "../../models/models.ts";
import { Datasets } from "../datasets/datasets.ts";
import { CollectionSearch } from "../retrieval/retrieval.ts";
import { digest } from "./digest.ts";
import { type SourceDocument, SourceDocuments } from "./source-documents.ts";

export interface CurrentInputs {
  readonly inputs: PipelineInputs;
  readonly models: PinnedModels;
}

/** Pins the datasets, documents, models and collections that a pipeline reads. */
@injectable()
export class InputResolver {
  constructor(
    @inject(Models) private readonly models: Models,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Embeddings) private readonly embeddings: Embeddings,
    @inject(CollectionSearch) private readonly retrieval: CollectionSearch,
    @inject(SourceDocuments) private readonly documents: SourceDocuments,
  ) {}

  /** Returns the inputs that a run of this spec would depend on if it started now. It stores nothing. */
  async current(
    { source, steps, seed, module }: PipelineSpec,
    onDocument?: (document: SourceDocument) => Promise<void>,
  ): Promise<CurrentInputs> {
    const { models, datasets, embeddings, retrieval } = this;
    const pinned: [string, PinnedChatModel][] = [];
    for (const name of modelsOf(steps)) pinned.push([name, await models.pin(name)]);
    const documents: Record<string, string> = {};
    for await (const document of this.documents.read(source.documents ?? [])) {
      documents[document.path] = document.hash;
      await onDocument?.(document);
    }
    const embedders: Record<string, PinnedEmbedder> = {};
    for (const name of embeddersOf(steps)) embedders[name] = await embeddings.pin(name);
    const collections: Record<string, string> = {};
    for (const [i, step] of steps.entries()) {
      if (step.type !== "retrieve") continue;
      const { name, version = "" } = parseDatasetRef((await retrieval.pin(step, `steps[${i}]`)).collection);
      collections[name] = version;
    }
    const inputs = {
      spec_hash: digest([{ ...source, dataset: source.dataset && parseDatasetRef(source.dataset).name }, steps, seed]),
      module_hash: module?.hash ?? null,
      dataset: source.dataset === undefined ? null : pinnedRef(await datasets.get(source.dataset)),
      documents,
      embedders,
      collections,
      models: Object.fromEntries(pinned.map(([name, model]) => [name, fingerprintOf(model)])),
    };
    return { inputs, models: Object.fromEntries(pinned) };
  }
}

function fingerprintOf(pinned: PinnedChatModel): ModelFingerprint {
  const prompt = pinned.defaults?.system_prompt;
  return {
    resolved: `${pinned.provider}:${weightsOf(pinned)}`,
    settings_hash: digest(generationOf(pinned.defaults)),
    system_prompt_hash: prompt === undefined ? null : digest(prompt),
    prompt_version: pinned.prompt ? promptRef(pinned.prompt) : null,
  };
}

function weightsOf(pinned: PinnedChatModel): string {
  if (isChatOnly(pinned)) return pinned.model;
  const { base, samplerPath, steering } = pinned;
  const adapter = samplerPath ? `+${describeCheckpointPath(samplerPath)}` : "";
  const weights = `${base.source}${base.revision ? `@${base.revision}` : ""}${adapter}`;
  return steering ? `${weights} (${describeSteering(steering)})` : weights;
}
