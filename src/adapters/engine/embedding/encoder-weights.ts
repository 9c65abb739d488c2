import { statSync } from "node:fs";
import { join } from "node:path";
import { transposed } from "../../../domain/analysis/nd-array.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import { plus } from "../graph/kernels.ts";
import { type FloatArray, floats, type OnnxValue, onnx, sizeOf, weight } from "../graph/tensor.ts";
import { memoryLimit } from "../memory.ts";
import type { IntegerProducts } from "../weights/integer-products.ts";
import { Safetensors, shardNames } from "../weights/safetensors.ts";

/** An encoder's weights as graph values, under their names in transformers' models without a head. */
export class EncoderWeights {
  private readonly tensors = new Map<string, { file: Safetensors; stored: string }>();

  constructor(
    folder: string,
    settings: EngineSettings,
    private readonly integers?: IntegerProducts,
  ) {
    const paths = [...shardNames(folder)].map((shard) => join(folder, shard));
    // While the graph is compiled, both this process and the runtime hold the weights.
    const needed = 2 * sum(paths.map((path) => statSync(path).size));
    if (needed > memoryLimit(settings)) {
      throw new Error(`it needs about ${(needed / 1e9).toFixed(2)} GB, which is more than the engine may use`);
    }
    for (const file of paths.map(Safetensors.ofFile)) {
      for (const stored of file.names) this.tensors.set(plainName(stored), { file, stored });
    }
  }

  get(name: string, ...dims: number[]): OnnxValue {
    return weight(this.stack([name], dims));
  }

  /** Applies linear modules to the same input as one product, and returns their outputs side by side. */
  linear(x: OnnxValue, modules: readonly string[], inputWidth: number, outputWidth: number): OnnxValue {
    const part = (suffix: string): string[] => modules.map((name) => `${name}.${suffix}`);
    const load = (): FloatArray => this.stack(part("weight"), [outputWidth, inputWidth]);
    const product =
      this.integers?.matrix(load, modules.length * outputWidth, inputWidth).forward(x, undefined, false) ??
      onnx("MatMul", [x, weight(transposed(load()), { compiledIn: true })]);
    return plus(product, weight(this.stack(part("bias"), [outputWidth])));
  }

  /** Reads tensors of the shape `dims`, and joins them along the first axis. */
  private stack(names: readonly string[], dims: readonly number[]): FloatArray {
    const size = sizeOf(dims);
    const data = new Float32Array(names.length * size);
    for (const [index, name] of names.entries()) {
      const tensor = this.tensors.get(name);
      if (!tensor) throw new Error(`its weights lack ${name}, which config.json calls for`);
      tensor.file.read(tensor.stored, dims, data.subarray(index * size, (index + 1) * size));
    }
    return floats(data, dims.with(0, names.length * dims[0]!));
  }
}

/** A model that was saved with a head has a prefix, and the first BERT models kept TensorFlow's names for norms. */
function plainName(stored: string): string {
  return stored
    .replace(/^(bert|roberta|mpnet)\./, "")
    .replace(/\.gamma$/, ".weight")
    .replace(/\.beta$/, ".bias");
}
