import { transposed } from "../../../domain/analysis/nd-array.ts";
import { type FloatArray, floats, sizeOf } from "../graph/tensor.ts";
import { castFloats, FLOAT_BYTES, type FloatType, isFloatType } from "../weights/float-types.ts";
import type { Safetensors } from "../weights/safetensors.ts";
import { cannotExport, type ModuleUpdate, OUTPUT_LAYER, type ParsedAdapter } from "./parse-adapter.ts";
import type { LazyTensor } from "./tensor-file.ts";

/** The number of values merged between yields to the event loop. At rank 32 that takes about 3 ms. */
export const PIECE = 2 ** 17;

export interface StoredTensor {
  readonly file: Safetensors;
  readonly name: string;
}

/** Copies a weight that the adapter does not change, converting it to the wanted float type. */
export function copiedTensor({ file, name }: StoredTensor, wanted: FloatType): LazyTensor {
  const layout = file.layout(name);
  // Float32 vectors, such as a router's bias, keep their type: they need the precision, and they are small.
  const keepsType = !isFloatType(layout.dtype) || (layout.dtype === "F32" && layout.dims.length < 2);
  if (keepsType || layout.dtype === wanted) return { ...layout, pieces: () => file.rawPieces(name, 4 * PIECE) };
  const count = sizeOf(layout.dims);
  return {
    ...layout,
    dtype: wanted,
    size: count * FLOAT_BYTES[wanted],
    *pieces() {
      for (let start = 0; start < count; start += PIECE) {
        yield castFloats(file.readPart(name, start, new Float32Array(Math.min(PIECE, count - start))), wanted);
      }
    },
  };
}

/** Adds LoRA updates to a weight. The sum is computed in float32, a block of rows at a time, and rounded once. */
export function mergedTensor(
  { file, name }: StoredTensor,
  parts: readonly ModuleUpdate[],
  config: ParsedAdapter["config"],
  dtype: FloatType,
): LazyTensor {
  // GPT-2 stores the weights in its blocks as [inputs, outputs], but its output layer the usual way round.
  const flipped = config.fan_in_fan_out && parts[0]?.module !== OUTPUT_LAYER;
  const shapes = parts.map(({ a, b }): [number, number] => (flipped ? [a.dims[1], b.dims[0]] : [b.dims[0], a.dims[1]]));
  const rows = shapes.reduce((sum, [height]) => sum + height, 0);
  const stored = file.layout(name);
  if (!isFloatType(stored.dtype)) throw cannotExport(`the base model's ${name} is quantized, as ${stored.dtype}`);
  const columns = stored.dims.at(-1) ?? 0;
  if (rows * columns !== sizeOf(stored.dims) || shapes.some(([, width]) => width !== columns)) {
    const shape = `[${rows},${shapes[0]?.[1]}]`;
    throw cannotExport(`the adapter's ${parts[0]?.module} is ${shape}, and the base model's is [${stored.dims}]`);
  }
  return {
    ...stored,
    dtype,
    size: rows * columns * FLOAT_BYTES[dtype],
    *pieces() {
      const height = Math.ceil(PIECE / columns);
      let start = 0;
      for (const { a, b } of parts) {
        const [left, right] = flipped ? [transposed(a.read()), transposed(b.read())] : [b.read(), a.read()];
        for (let top = 0; top < left.dims[0]!; top += height) {
          const count = Math.min(height, left.dims[0]! - top);
          const band = file.readPart(name, start, new Float32Array(count * columns));
          const leftBand = floats(left.data.subarray(top * config.r), [count, config.r]);
          addProduct(band, leftBand, right, config.lora_alpha / config.r);
          yield castFloats(band, dtype);
          start += count * columns;
        }
      }
    },
  };
}

/** target[rows, columns] += scale * left[rows, rank] right[rank, columns] */
function addProduct(target: Float32Array, left: FloatArray, right: FloatArray, scale: number): void {
  const [rows, rank] = left.dims as [number, number];
  const columns = right.dims[1]!;
  const [l, r] = [left.data, right.data];
  const sums = new Float64Array(columns);
  for (let row = 0; row < rows; row++) {
    sums.fill(0);
    for (let k = 0; k < rank; k++) {
      const factor = l[row * rank + k]!;
      const start = k * columns;
      for (let column = 0; column < columns; column++) sums[column]! += factor * r[start + column]!;
    }
    for (let column = 0; column < columns; column++) target[row * columns + column]! += scale * sums[column]!;
  }
}
