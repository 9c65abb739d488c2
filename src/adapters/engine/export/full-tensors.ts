import { join } from "node:path";
import type { StoredWeights } from "../../../ports/backend.ts";
import { sizeOf } from "../graph/tensor.ts";
import { castFloats, FLOAT_BYTES, type FloatType } from "../weights/float-types.ts";
import { Safetensors, shardNames } from "../weights/safetensors.ts";
import { storedNames } from "../weights/stored-names.ts";
import { copiedTensor, PIECE } from "./merge-tensor.ts";
import { cannotExport, OUTPUT_LAYER } from "./parse-adapter.ts";
import type { LazyTensor } from "./tensor-file.ts";

/**
 * Returns the tensors of a fully fine-tuned model, under the names that its base model stores them by. Those that were
 * not trained, such as a vision tower's, are copied from the base model.
 */
export function fullTensors(weights: StoredWeights, baseFolder: string, dtype: FloatType): LazyTensor[] {
  const untrained = new Map<string, Safetensors>();
  for (const shard of shardNames(baseFolder)) {
    const file = Safetensors.ofFile(join(baseFolder, shard));
    for (const name of file.names) untrained.set(name, file);
  }

  const trained = weights.tensors.map(({ name, dims }): LazyTensor => {
    const stored = storedNames(name).find((candidate) => untrained.delete(candidate));
    if (!stored) throw cannotExport(`it has ${name}, and the base model has no such weight`);
    async function* pieces(): AsyncGenerator<Uint8Array> {
      for await (const values of weights.read(name)) {
        for (let at = 0; at < values.length; at += PIECE) yield castFloats(values.subarray(at, at + PIECE), dtype);
      }
    }
    return { name: stored, dtype, dims, size: sizeOf(dims) * FLOAT_BYTES[dtype], pieces };
  });
  // Some models store a tied output layer as a copy of the embedding, which training has left behind.
  for (const name of storedNames(`${OUTPUT_LAYER}.weight`)) untrained.delete(name);
  return [...trained, ...Array.from(untrained, ([name, file]) => copiedTensor({ file, name }, dtype))];
}
