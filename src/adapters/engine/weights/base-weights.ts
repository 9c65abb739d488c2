import { join } from "node:path";
import { dot, transposed } from "../../../domain/analysis/nd-array.ts";
import { getOrCreate } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { WeightPrecision } from "../../../domain/models/engine-settings.ts";
import { type FloatArray, floats, type OnnxValue, sizeOf, weight } from "../graph/tensor.ts";
import { outputWidth, type Projection } from "../models/architecture.ts";
import { castFloats } from "./float-types.ts";
import { type FrozenMatrix, floatMatrix, int8Matrix } from "./frozen-matrix.ts";
import { halfMatrix } from "./half-matrix.ts";
import { nf4Matrix } from "./nf4-matrix.ts";
import { Safetensors, shardNames } from "./safetensors.ts";
import { storedNames } from "./stored-names.ts";

/** A model's frozen weights as graph values. Each is read from disk when a graph first asks for it. */
export class BaseWeights {
  private readonly files = new Map<string, Safetensors>();
  private readonly values = new Map<string, OnnxValue>();
  private readonly matrices = new Map<Projection, FrozenMatrix>();

  constructor(
    private readonly folder: string,
    private readonly precision: WeightPrecision,
  ) {
    for (const shard of shardNames(folder)) {
      const file = Safetensors.ofFile(join(folder, shard));
      for (const name of file.names) this.files.set(name, file);
    }
  }

  get(name: string, dims: readonly number[]): OnnxValue {
    return this.once(name, () => this.read(name, dims));
  }

  /** Reads some rows of a table. Embedding tables are read only this way, so they take no memory. */
  rows(name: string, dims: readonly [number, number], rows: readonly number[]): FloatArray {
    const [file, stored] = this.find(name);
    return file.readRows(stored, dims, rows);
  }

  /** Returns the weights of a projection's modules, stacked as one [out, in] matrix. */
  matrix(projection: Projection): FrozenMatrix {
    return getOrCreate(this.matrices, projection, () => {
      const load = (): FloatArray => this.readMatrix(projection);
      if (this.precision === "fp32") {
        const floats = load();
        return { ...floatMatrix(weight(floats)), floats };
      }
      if (this.precision === "int8") return int8Matrix(load);
      // As in QLoRA, the output layer is not quantized.
      if (this.precision === "nf4" && projection.role !== "unembed") return nf4Matrix(load());
      return this.readHalves(projection);
    });
  }

  bias({ bias, modules }: Projection): OnnxValue | undefined {
    const parts = (): number[] => modules.flatMap(({ name, width }) => [...this.read(`${name}.bias`, [width]).data]);
    return bias ? this.once(`${modules[0]!.name}.bias`, () => floats(parts())) : undefined;
  }

  /** Returns the Frobenius norm of each module's stored weight, before any quantization. */
  norms(projection: Projection): number[] {
    const { data } = this.readMatrix(projection);
    let end = 0;
    return projection.modules.map(({ width }) => {
      const part = data.subarray(end, end + width * projection.inputWidth);
      end += part.length;
      return Math.sqrt(dot(part, part));
    });
  }

  readMatrix(
    projection: Projection,
    data: Float32Array = new Float32Array(outputWidth(projection) * projection.inputWidth),
  ): FloatArray {
    const { modules, inputWidth, tiedTo } = projection;
    let start = 0;
    for (const { name, width } of modules) {
      const target = data.subarray(start, start + width * inputWidth);
      if (projection.transposed) transposed(this.read(`${name}.weight`, [inputWidth, width]), target);
      else this.read(tiedTo ?? `${name}.weight`, [width, inputWidth], target);
      start += target.length;
    }
    return floats(data, [outputWidth(projection), inputWidth]);
  }

  /** Reads a matrix in the 16-bit type that it is stored in. A float32 matrix is rounded to bfloat16. */
  private readHalves(projection: Projection): FrozenMatrix {
    const { modules, inputWidth, tiedTo } = projection;
    const stored = modules.map(({ name }) => this.find(tiedTo ?? `${name}.weight`));
    const types = stored.map(([file, name]) => file.layout(name).dtype);
    const type = types[0] === "F16" ? "F16" : "BF16";
    const dims = [outputWidth(projection), inputWidth];
    if (projection.transposed || types.some((each) => each !== type)) {
      return halfMatrix(
        { data: new Uint16Array(castFloats(this.readMatrix(projection).data, type).buffer), dims },
        type,
      );
    }
    const data = new Uint16Array(sizeOf(dims));
    let start = 0;
    for (const [i, [file, name]] of stored.entries()) {
      const shape = [modules[i]!.width, inputWidth];
      file.readBits(name, shape, data.subarray(start, start + sizeOf(shape)));
      start += sizeOf(shape);
    }
    return halfMatrix({ data, dims }, type);
  }

  private once(name: string, load: () => FloatArray): OnnxValue {
    return getOrCreate(this.values, name, () => weight(load()));
  }

  read(name: string, dims: readonly number[], target?: Float32Array): FloatArray {
    const [file, stored] = this.find(name);
    return file.read(stored, dims, target);
  }

  /** Returns the file that holds a weight, and the weight's name in it. */
  private find(name: string): [Safetensors, string] {
    const stored = storedNames(name).find((candidate) => this.files.has(candidate));
    if (!stored) {
      const message = `The weights in ${this.folder} lack ${name}, which config.json calls for.`;
      throw new TunesmithError("unsupported_model", message);
    }
    return [this.files.get(stored)!, stored];
  }
}
