import { jsonFile, type ModelFile, nestsLanguageModel, type WeightType } from "../../../domain/models/export.ts";
import { CONFIG_FILE, WEIGHTS_FILE } from "../../../domain/runs/checkpoint.ts";
import type { ExportedChat } from "../../../domain/serving/export/exported-chat.ts";
import type { AdapterBaseModel, AdapterFiles, ModelWriter } from "../../../ports/model-writer.ts";
import { sizeOf } from "../graph/tensor.ts";
import { inBlock } from "../weights/checkpoint.ts";
import { factorName } from "../weights/lora.ts";
import { FLOAT_BYTES, FLOAT_TYPES, type FloatType } from "../weights/safetensors.ts";
import { chatFiles } from "./chat-files.ts";
import { FUSED_QKV, fuseUpdates, groupByWeight, inLanguageModel } from "./fused-weights.ts";
import { mergedModel } from "./merged-model.ts";
import { type LazyMatrix, parseAdapter } from "./parse-adapter.ts";
import { castFloats, type LazyTensor, tensorFile } from "./tensor-file.ts";

/** Writes PEFT and transformers folders. It never runs the model, so it supports any architecture. */
export class SafetensorsModelWriter implements ModelWriter {
  adapter(files: AdapterFiles, base: AdapterBaseModel, dtype: WeightType): ModelFile[] {
    const { config, updates: apart } = parseAdapter(files);
    const nested = nestsLanguageModel(base.modelType);
    const updates = groupByWeight(apart)
      .map(fuseUpdates)
      .map((update) => (nested ? { ...update, module: inLanguageModel(update.module) } : update));
    const fusedRank = updates.find(({ a }) => a.dims[0] !== config.r)?.a.dims[0];
    const tensors = updates.flatMap(({ module, a, b }) => [
      factorTensor(factorName(module, "A"), a, FLOAT_TYPES[dtype]),
      factorTensor(factorName(module, "B"), b, FLOAT_TYPES[dtype]),
    ]);
    // The config is rebuilt, because a server's may contain server paths or list no modules, and PEFT would then load
    // only part of the adapter.
    const peftConfig = {
      peft_type: "LORA",
      task_type: "CAUSAL_LM",
      base_model_name_or_path: base.name,
      revision: base.revision ?? null,
      r: config.r,
      lora_alpha: config.lora_alpha,
      // A fused module has a higher rank, so its alpha is raised to keep the scale alpha / rank.
      ...(fusedRank && {
        rank_pattern: { [FUSED_QKV]: fusedRank },
        alpha_pattern: { [FUSED_QKV]: (config.lora_alpha * fusedRank) / config.r },
      }),
      fan_in_fan_out: config.fan_in_fan_out,
      // Nested models get full module names, so that PEFT rejects a model without the prefix instead of silently
      // leaving it unadapted.
      target_modules: [...new Set(updates.map(({ module }) => (nested ? module : inBlock(module))))],
    };
    return [jsonFile(CONFIG_FILE, peftConfig), tensorFile(WEIGHTS_FILE, tensors)];
  }

  merged(files: AdapterFiles, baseFolder: string, dtype: WeightType): ModelFile[] {
    return mergedModel(baseFolder, parseAdapter(files), dtype);
  }

  chat(baseFolder: string, chat: ExportedChat): ModelFile[] {
    return chatFiles(baseFolder, chat);
  }
}

function factorTensor(name: string, { dims, read }: LazyMatrix, dtype: FloatType): LazyTensor {
  return { name, dtype, dims, size: sizeOf(dims) * FLOAT_BYTES[dtype], pieces: () => [castFloats(read().data, dtype)] };
}
