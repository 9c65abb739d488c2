import { basename, isAbsolute } from "node:path";
import { inject, injectable } from "inversify";
import { TunesmithError } from "../../domain/errors.ts";
import { type BaseModel, BUILTIN_TINY, withoutVariant } from "../../domain/models/base-model.ts";
import type { ChatDefaults } from "../../domain/models/chat-defaults.ts";
import {
  cannotExportGguf,
  exportName,
  type GgufWeightType,
  ggufFileName,
  jsonFile,
  type ModelExport,
  type ModelFile,
  weightFormatOf,
  wholeFile,
} from "../../domain/models/export.ts";
import { type ModelCardData, modelCard, type TrainingStage } from "../../domain/models/model-card.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import { promptDateOf } from "../../domain/runs/run.ts";
import { exportedChat } from "../../domain/serving/export/exported-chat.ts";
import { ggufChat } from "../../domain/serving/export/gguf/gguf-chat.ts";
import { encodeMetadata } from "../../domain/serving/export/gguf/header.ts";
import { ggufVocabulary } from "../../domain/serving/export/gguf/vocabulary.ts";
import { PREDICTOR_FILES } from "../../domain/tuning/predictor-types.ts";
import { describeTunedModel } from "../../domain/tuning/tuned-export.ts";
import type { TunedSettings } from "../../domain/tuning/tuned-model.ts";
import type { ClassifierWriter } from "../../ports/classifier-writer.ts";
import type { GgufWriter } from "../../ports/gguf-writer.ts";
import type { ModelHub } from "../../ports/model-hub.ts";
import type { CheckpointWeights, ModelWriter } from "../../ports/model-writer.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { checkpointWeights } from "../models/checkpoint-weights.ts";
import { type LoadedModel, Models } from "../models/models.ts";
import { Predictors } from "../models/predictors.ts";
import { ProcessOffloader } from "../process-pool/offloader.ts";
import { TOKENS } from "../tokens.ts";

const VOCABULARY_MS = 120_000;

@injectable()
export class ExportModel {
  constructor(
    @inject(TOKENS.modelWriter) private readonly writer: ModelWriter,
    @inject(TOKENS.hub) private readonly hub: ModelHub,
    @inject(Models) private readonly models: Models,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Predictors) private readonly predictors: Predictors,
    @inject(TOKENS.classifierWriter) private readonly classifierWriter: ClassifierWriter,
    @inject(TOKENS.tensorFiles) private readonly tensorFiles: TensorFiles,
    @inject(TOKENS.ggufWriter) private readonly ggufWriter: GgufWriter,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
  ) {}

  /** Returns the files of an exported checkpoint, including a model card. It works for any back end. */
  async run(request: ModelExport, signal?: AbortSignal): Promise<ModelFile[]> {
    const { model } = request;
    const chosen = await this.models.pin(model);
    if (chosen.tuned && !chosen.tuned.checkpoint) return this.tunedFiles(request, chosen, chosen.tuned);
    const wanted = weightFormatOf(request);
    const stages = await this.stages(model);
    const run = stages.at(-1)?.run;
    const loaded = await this.models.resolve(model, { promptDate: run && promptDateOf(run) });
    const { pinned } = loaded;
    const weights = await checkpointWeights(model, loaded, wanted, signal);
    const base = { ...withoutPath(pinned.base), modelType: loaded.profile.modelType };
    const systemPrompt = chosen.defaults?.system_prompt;
    const chat = exportedChat(loaded, systemPrompt, pinned.promptDate);
    const facts: ModelCardData = {
      model,
      ...wanted,
      base,
      renderer: pinned.renderer,
      systemPrompt,
      stopTexts: chat.stopTexts,
      stages,
      method: "full" in weights ? "full" : "lora",
    };
    const card = wholeFile("README.md", modelCard(facts));
    if (wanted.format === "gguf") {
      const settings = { model, dtype: wanted.dtype, defaults: chosen.defaults };
      return [card, ...(await this.ggufFiles(loaded, weights, settings, signal))];
    }
    const { format, dtype } = wanted;
    const { path } = await this.hub.fetch(pinned.base, format === "adapter" ? "description" : "weights", { signal });
    const described = [card, ...this.writer.chat(path, chat)];
    if ("full" in weights) return [...described, ...this.writer.full(weights.full, path, dtype)];
    if (format === "adapter") return [...described, ...this.writer.adapter(weights.adapter, base, dtype)];
    return [...described, ...this.writer.merged(weights.adapter, path, dtype)];
  }

  /** The base model's weights are downloaded last, so that a model which llama.cpp cannot run is refused at once. */
  private async ggufFiles(
    loaded: LoadedModel,
    weights: CheckpointWeights,
    { model, dtype, defaults }: { model: string; dtype: GgufWeightType; defaults: ChatDefaults | undefined },
    signal: AbortSignal | undefined,
  ): Promise<ModelFile[]> {
    const { base, promptDate } = loaded.pinned;
    const { path } = await this.hub.fetch(base, "description", { signal });
    const { architecture, vocabularySize: size, tokenizerJson } = await this.ggufWriter.describe(path);
    const { metadata, modelfile, droppedToken } = ggufChat(loaded, defaults, promptDate);
    const settings = { architecture, size, droppedToken, changes: loaded.profile.tokenizerChanges };
    const limits = { timeoutMs: VOCABULARY_MS, signal };
    const vocabulary = await this.offloader.run(ggufVocabulary, [settings, tokenizerJson], limits);
    if (!vocabulary) throw cannotExportGguf(`converting its tokenizer took over ${VOCABULARY_MS / 1000} s`);

    const name = ggufFileName(model, dtype);
    // llama.cpp changes the tokenizer of any model whose name has "phi3" in it.
    const named = { "general.name": exportName(model).replace(/(phi)-?3/gi, "$1_3"), ...metadata };
    const { path: baseFolder } = await this.hub.fetch(base, "weights", { signal });
    return [
      wholeFile("Modelfile", `FROM ./${name}\n${modelfile}`),
      this.ggufWriter.file({ name, weights, baseFolder, dtype, metadata: [encodeMetadata(named), vocabulary] }),
    ];
  }

  /** The files of a tune run's model that has no weights of a language model: a predictor, or a prompt. */
  private async tunedFiles(
    { model, format }: ModelExport,
    pinned: PinnedChatModel,
    tuned: TunedSettings,
  ): Promise<ModelFile[]> {
    const stored = tuned.predictor ?? tuned.examples?.index;
    if (format === "merged" || format === "gguf") {
      throw new TunesmithError(
        "invalid_request",
        `${model} is not a fine-tuned language model, so it cannot be exported as ${format}. ` +
          `Leave the format out, or export ${tuned.run}-lora if the run trained it.`,
      );
    }
    if (format === "onnx" && stored?.type !== "classifier") {
      throw new TunesmithError("invalid_request", `${model} cannot be exported as ${format}. Leave the format out.`);
    }
    const saved = stored && (await this.predictors.read(stored));
    if (saved && stored.type === "classifier") {
      return this.classifierWriter.files(saved, stored.embedders).map(({ name, content }) => wholeFile(name, content));
    }
    const { config, tensors } = PREDICTOR_FILES;
    const predictor = saved
      ? [jsonFile(config, saved.config), wholeFile(tensors, this.tensorFiles.encode(saved.tensors))]
      : [];
    return [...describeTunedModel(model, pinned, tuned), ...predictor];
  }

  private async stages(model: string | undefined): Promise<TrainingStage[]> {
    const lineage = model && (await this.models.lineage(model));
    if (!lineage) return [];
    const dataset = await this.datasets.get(lineage.run.spec.dataset);
    return [...(await this.stages(lineage.base.checkpoint)), { ...lineage, dataset }];
  }
}

function withoutPath({ source, revision }: BaseModel): ModelCardData["base"] {
  if (isAbsolute(source)) return { name: basename(source), onHub: false };
  return { name: withoutVariant(source), revision, onHub: source !== BUILTIN_TINY };
}
