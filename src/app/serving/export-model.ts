import { basename, isAbsolute } from "node:path";
import { inject, injectable } from "inversify";
import { TunesmithError } from "../../domain/errors.ts";
import { type BaseModel, BUILTIN_TINY, withoutVariant } from "../../domain/models/base-model.ts";
import { jsonFile, type ModelExport, type ModelFile, wholeFile } from "../../domain/models/export.ts";
import { type ModelCardData, modelCard, type TrainingStage } from "../../domain/models/model-card.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import { promptDateOf } from "../../domain/runs/run.ts";
import { exportedChat } from "../../domain/serving/export/exported-chat.ts";
import { PREDICTOR_FILES } from "../../domain/tuning/predictor-types.ts";
import { describeTunedModel } from "../../domain/tuning/tuned-export.ts";
import type { TunedSettings } from "../../domain/tuning/tuned-model.ts";
import type { ClassifierWriter } from "../../ports/classifier-writer.ts";
import type { ModelHub } from "../../ports/model-hub.ts";
import type { ModelWriter } from "../../ports/model-writer.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { Models } from "../models/models.ts";
import { Predictors } from "../models/predictors.ts";
import { TOKENS } from "../tokens.ts";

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
  ) {}

  /** Returns the files of an exported checkpoint, including a model card. It works for any back end. */
  async run(request: ModelExport, signal?: AbortSignal): Promise<ModelFile[]> {
    const { model, format, dtype } = request;
    const chosen = await this.models.pin(model);
    if (chosen.tuned && !chosen.tuned.checkpoint) return this.tunedFiles(request, chosen, chosen.tuned);
    if (format === "onnx")
      throw new TunesmithError("invalid_request", `Only a classifier is exported as ONNX, and ${model} is not one.`);
    const stages = await this.stages(model);
    const run = stages.at(-1)?.run;
    const loaded = await this.models.resolve(model, { promptDate: run && promptDateOf(run) });
    const { pinned, backend } = loaded;
    if (!pinned.samplerPath) {
      const message = `"${model}" is a base model, so there is nothing to export. Name a checkpoint, such as e001-final.`;
      throw new TunesmithError("invalid_request", message);
    }
    const full = await backend.fullWeights?.(pinned.samplerPath);
    if (full && format === "adapter") {
      const message = `${model} was trained with method: full, so it has no adapter. Export it in the format "merged".`;
      throw new TunesmithError("invalid_request", message);
    }
    const base = { ...withoutPath(pinned.base), modelType: loaded.profile.modelType };
    const systemPrompt = chosen.defaults?.system_prompt;
    const chat = exportedChat(loaded, systemPrompt, pinned.promptDate);
    const card = modelCard({
      ...request,
      format,
      base,
      renderer: pinned.renderer,
      systemPrompt,
      stopTexts: chat.stopTexts,
      stages,
      method: full ? "full" : "lora",
    });
    const { path } = await this.hub.fetch(pinned.base, format === "adapter" ? "description" : "weights", { signal });
    const described = [wholeFile("README.md", card), ...this.writer.chat(path, chat)];
    if (full) return [...described, ...this.writer.full(full, path, dtype)];
    const adapter = await backend.adapterFiles(pinned.samplerPath, signal);
    const weights =
      format === "adapter" ? this.writer.adapter(adapter, base, dtype) : this.writer.merged(adapter, path, dtype);
    return [...described, ...weights];
  }

  /** The files of a tune run's model that has no weights of a language model: a predictor, or a prompt. */
  private async tunedFiles(
    { model, format }: ModelExport,
    pinned: PinnedChatModel,
    tuned: TunedSettings,
  ): Promise<ModelFile[]> {
    const stored = tuned.predictor ?? tuned.examples?.index;
    if (format === "merged" || (format === "onnx" && stored?.type !== "classifier")) {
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
