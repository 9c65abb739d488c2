import { jsonFile, type ModelFile, nestsLanguageModel, type WeightType } from "../../../domain/models/export.ts";
import { CONFIG_FILE, WEIGHTS_FILE } from "../../../domain/runs/checkpoint-files.ts";
import type { ExportedChat } from "../../../domain/serving/export/exported-chat.ts";
import type { AdaptedModel, AdapterFiles, ModelWriter } from "../../../ports/model-writer.ts";
import { sizeOf } from "../graph/tensor.ts";
import { inBlock } from "../lora/checkpoint.ts";
import { factorName } from "../lora/lora.ts";
import { FLOAT_BYTES, FLOAT_TYPES, type FloatType } from "../weights/safetensors.ts";
import { chatFiles } from "./chat-files.ts";
import { asOneUpdate, byWeight, FUSED_QKV, inLanguageModel } from "./fused-weights.ts";
import { type Factor, readUpdates } from "./low-rank-updates.ts";
import { mergedModel } from "./merged-model.ts";
import { narrow } from "./narrow.ts";
import { type PlannedTensor, tensorFile } from "./tensor-file.ts";

/** Folders in the layouts of PEFT and transformers. Nothing here runs a model, so any architecture will do. */
export class SafetensorsModelWriter implements ModelWriter {
  adapter(files: AdapterFiles, base: AdaptedModel, dtype: WeightType): ModelFile[] {
    const { config, updates: apart } = readUpdates(files);
    const nested = nestsLanguageModel(base.modelType);
    const updates = byWeight(apart)
      .map(asOneUpdate)
      .map((update) => (nested ? { ...update, module: inLanguageModel(update.module) } : update));
    const fusedRank = updates.find(({ a }) => a.dims[0] !== config.r)?.a.dims[0];
    const tensors = updates.flatMap(({ module, a, b }) => [
      factorTensor(factorName(module, "A"), a, FLOAT_TYPES[dtype]),
      factorTensor(factorName(module, "B"), b, FLOAT_TYPES[dtype]),
    ]);
    // Written afresh: a server's own may name its folders, or no modules, and PEFT would then load only some.
    const peftConfig = {
      peft_type: "LORA",
      task_type: "CAUSAL_LM",
      base_model_name_or_path: base.name,
      revision: base.revision ?? null,
      r: config.r,
      lora_alpha: config.lora_alpha,
      // Alpha grows with the rank, which keeps their ratio.
      ...(fusedRank && {
        rank_pattern: { [FUSED_QKV]: fusedRank },
        alpha_pattern: { [FUSED_QKV]: (config.lora_alpha * fusedRank) / config.r },
      }),
      fan_in_fan_out: config.fan_in_fan_out,
      // In full where the prefix matters, so that PEFT refuses a model without it, and does not leave it unadapted.
      target_modules: [...new Set(updates.map(({ module }) => (nested ? module : inBlock(module))))],
    };
    return [jsonFile(CONFIG_FILE, peftConfig), tensorFile(WEIGHTS_FILE, tensors)];
  }

  merged(files: AdapterFiles, baseFolder: string, dtype: WeightType): ModelFile[] {
    return mergedModel(baseFolder, readUpdates(files), dtype);
  }

  chat(baseFolder: string, chat: ExportedChat): ModelFile[] {
    return chatFiles(baseFolder, chat);
  }
}

function factorTensor(name: string, { dims, read }: Factor, dtype: FloatType): PlannedTensor {
  return { name, dtype, dims, size: sizeOf(dims) * FLOAT_BYTES[dtype], pieces: () => [narrow(read().data, dtype)] };
}
