import { join } from "node:path";
import type { WeightType } from "../../../domain/models/export.ts";
import { FLOAT_TYPES } from "../weights/float-types.ts";
import { Safetensors, shardNames } from "../weights/safetensors.ts";
import { storedNames } from "../weights/stored-names.ts";
import { readConfigFile } from "./config-file.ts";
import { groupByWeight } from "./fused-weights.ts";
import { copiedTensor, mergedTensor, type StoredTensor } from "./merge-tensor.ts";
import { cannotExport, OUTPUT_LAYER, type ParsedAdapter } from "./parse-adapter.ts";
import type { LazyTensor } from "./tensor-file.ts";

const INPUT_EMBEDDING = /(^|\.)(embed_tokens|wte|word_embeddings)\.weight$/;
const FUSED_EXPERTS = /^model\..*\.experts\.gate_up_proj$/;

/** Returns the tensors of each of the base model's shards, with an adapter merged in. */
export function mergedShards(
  folder: string,
  { config, updates }: ParsedAdapter,
  dtype: WeightType,
): Map<string, LazyTensor[]> {
  const base = readConfigFile(folder, "config.json");
  if (base.quantization_config) throw cannotExport("the base model is quantized. Export the adapter instead");
  const stored = new Map<string, StoredTensor & { shard: string }>();
  const planned = new Map<string, Map<string, LazyTensor>>();
  for (const shard of shardNames(folder)) {
    const file = Safetensors.ofFile(join(folder, shard));
    for (const name of file.names) stored.set(name, { file, name, shard });
    planned.set(shard, new Map(file.names.map((name) => [name, copiedTensor({ file, name }, FLOAT_TYPES[dtype])])));
  }

  const tied = (base.tie_embedding ?? base.tie_word_embeddings) !== false;
  const embedding = tied ? [...stored.values()].find(({ name }) => INPUT_EMBEDDING.test(name)) : undefined;
  // Only Qwen3.5's fused experts are supported, because other model families fuse theirs in a different order.
  const fusedExperts =
    /^qwen3_5_moe/.test(`${base.model_type}`) && [...stored.keys()].some((name) => FUSED_EXPERTS.test(name));
  for (const { name: full, parts } of groupByWeight(updates, { fusedExperts })) {
    const own = storedNames(full)
      .map((name) => stored.get(name))
      .find(Boolean);
    // A tied output layer has no stored weight, so its merged weight starts as a copy of the embedding.
    const source = own ?? (parts[0]?.module === OUTPUT_LAYER ? embedding : undefined);
    if (!source) throw cannotExport(`the adapter changes ${full}, and the base model has no such weight`);
    const name = own?.name ?? (source.name.startsWith("language_model.") ? `language_model.${full}` : full);
    planned.get(source.shard)!.set(name, { ...mergedTensor(source, parts, config, FLOAT_TYPES[dtype]), name });
  }
  return new Map(Array.from(planned, ([shard, tensors]) => [shard, [...tensors.values()]]));
}
