import { isRecord } from "../../../domain/collections.ts";
import {
  jsonFile,
  type ModelFile,
  nestsLanguageModel,
  PROCESSOR_FILES,
  type WeightType,
} from "../../../domain/models/export.ts";
import { CONFIG_FILE, WEIGHTS_FILE } from "../../../domain/runs/checkpoint.ts";
import type { ExportedChat } from "../../../domain/serving/export/exported-chat.ts";
import type { StoredWeights } from "../../../ports/backend.ts";
import type { AdapterBaseModel, AdapterFiles, ModelWriter } from "../../../ports/model-writer.ts";
import { sizeOf } from "../graph/tensor.ts";
import { targetModule } from "../weights/checkpoint.ts";
import { castFloats, FLOAT_BYTES, FLOAT_TYPES, type FloatType } from "../weights/float-types.ts";
import { factorName } from "../weights/lora.ts";
import { SHARD_INDEX, SINGLE_FILE } from "../weights/safetensors.ts";
import { inLanguageModel } from "../weights/stored-names.ts";
import { chatFiles } from "./chat-files.ts";
import { type ConfigJson, changedConfigFile } from "./config-file.ts";
import { copiedFiles } from "./copied-files.ts";
import { fullTensors } from "./full-tensors.ts";
import { FUSED_QKV, fuseUpdates, groupByWeight } from "./fused-weights.ts";
import { mergedShards } from "./merged-shards.ts";
import { type LazyMatrix, OUTPUT_LAYER, type ParsedAdapter, parseAdapter } from "./parse-adapter.ts";
import { type LazyTensor, tensorFile, totalSize } from "./tensor-file.ts";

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
      ...(config.lora_dropout && { lora_dropout: config.lora_dropout }),
      // A fused module has a higher rank, so its alpha is raised to keep the scale alpha / rank.
      ...(fusedRank && {
        rank_pattern: { [FUSED_QKV]: fusedRank },
        alpha_pattern: { [FUSED_QKV]: (config.lora_alpha * fusedRank) / config.r },
      }),
      fan_in_fan_out: config.fan_in_fan_out,
      // An adapter of only some layers lists its modules' whole names.
      target_modules: [
        ...new Set(
          updates.map(({ module }) => (config.target_modules.includes(module) ? module : targetModule(module))),
        ),
      ],
    };
    return [jsonFile(CONFIG_FILE, peftConfig), tensorFile(WEIGHTS_FILE, tensors)];
  }

  merged(files: AdapterFiles, baseFolder: string, dtype: WeightType): ModelFile[] {
    return mergedModel(baseFolder, parseAdapter(files), dtype);
  }

  full(weights: StoredWeights, baseFolder: string, dtype: WeightType): ModelFile[] {
    return [
      changedConfigFile(baseFolder, "config.json", (base) => mergedConfig(base, dtype, false)),
      ...copiedFiles(baseFolder, PROCESSOR_FILES),
      tensorFile(SINGLE_FILE, fullTensors(weights, baseFolder, FLOAT_TYPES[dtype])),
    ];
  }

  chat(baseFolder: string, chat: ExportedChat): ModelFile[] {
    return chatFiles(baseFolder, chat);
  }
}

function factorTensor(name: string, { dims, read }: LazyMatrix, dtype: FloatType): LazyTensor {
  return { name, dtype, dims, size: sizeOf(dims) * FLOAT_BYTES[dtype], pieces: () => [castFloats(read().data, dtype)] };
}

/** Returns the base model's config and weights with an adapter merged in, keeping the base model's sharding. */
function mergedModel(folder: string, adapter: ParsedAdapter, dtype: WeightType): ModelFile[] {
  const shards = mergedShards(folder, adapter, dtype);
  const untied = adapter.updates.some(({ module }) => module === OUTPUT_LAYER);
  return [
    changedConfigFile(folder, "config.json", (base) => mergedConfig(base, dtype, untied)),
    ...copiedFiles(folder, PROCESSOR_FILES),
    ...(shards.has(SINGLE_FILE) ? [] : [shardIndex(shards)]),
    ...Array.from(shards, ([name, tensors]) => tensorFile(name, tensors)),
  ];
}

export function mergedConfig({ _name_or_path, ...config }: ConfigJson, dtype: WeightType, untied: boolean): ConfigJson {
  // transformers 4 reads torch_dtype, and 5 reads dtype.
  const changes = { dtype, torch_dtype: dtype, ...(untied && { tie_word_embeddings: false }) };
  // LFM2's `tie_embedding` overrides `tie_word_embeddings`, so it must be cleared too.
  if (untied && "tie_embedding" in config) config.tie_embedding = false;
  return {
    ...config,
    ...changes,
    ...(isRecord(config.text_config) && { text_config: { ...config.text_config, ...changes } }),
  };
}

function shardIndex(shards: ReadonlyMap<string, readonly LazyTensor[]>): ModelFile {
  const places = [...shards].flatMap(([shard, tensors]) => tensors.map(({ name }) => [name, shard]));
  const metadata = { total_size: totalSize([...shards.values()].flat()) };
  return jsonFile(SHARD_INDEX, { metadata, weight_map: Object.fromEntries(places) });
}
