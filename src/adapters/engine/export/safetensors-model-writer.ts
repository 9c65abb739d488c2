import { jsonFile, type ModelFile, type WeightType } from "../../../domain/models/export.ts";
import type { AdapterFiles, ModelWriter } from "../../../ports/model-writer.ts";
import { sizeOf } from "../graph/tensor.ts";
import { CONFIG_FILE, inBlock, WEIGHTS_FILE } from "../lora/checkpoint.ts";
import { factorName } from "../lora/lora.ts";
import { FLOAT_BYTES, FLOAT_TYPES, type FloatType } from "../weights/safetensors.ts";
import { type Factor, readUpdates } from "./low-rank-updates.ts";
import { mergedModel } from "./merged-model.ts";
import { narrow } from "./narrow.ts";
import { type PlannedTensor, tensorFile } from "./tensor-file.ts";

/** Folders in the layouts of PEFT and transformers. Nothing here runs a model, so any architecture will do. */
export class SafetensorsModelWriter implements ModelWriter {
  adapter(files: AdapterFiles, base: { name: string; revision?: string }, dtype: WeightType): ModelFile[] {
    const { config, updates } = readUpdates(files);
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
      fan_in_fan_out: config.fan_in_fan_out,
      target_modules: [...new Set(updates.map(({ module }) => inBlock(module)))],
    };
    return [jsonFile(CONFIG_FILE, peftConfig), tensorFile(WEIGHTS_FILE, tensors)];
  }

  merged(files: AdapterFiles, baseFolder: string, dtype: WeightType): ModelFile[] {
    return mergedModel(baseFolder, readUpdates(files), dtype);
  }
}

function factorTensor(name: string, { dims, read }: Factor, dtype: FloatType): PlannedTensor {
  return { name, dtype, dims, size: sizeOf(dims) * FLOAT_BYTES[dtype], pieces: () => [narrow(read().data, dtype)] };
}
