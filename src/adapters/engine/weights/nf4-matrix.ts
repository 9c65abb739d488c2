/** QLoRA's 4-bit NormalFloat (Dettmers et al., 2023), in the layout of bitsandbytes without double quantization. */

import { concat, plus, reshape, transpose } from "../graph/kernels.ts";
import { type FloatArray, floats, ints, type OnnxValue, onnx, weight } from "../graph/tensor.ts";
import { backwardInParts, type FrozenMatrix, rowRanges } from "./frozen-matrix.ts";

/** The number of weights that share a scale, which is their largest magnitude. */
const BLOCK = 64;
export const NF4_BYTES = 0.5 + Float32Array.BYTES_PER_ELEMENT / BLOCK;

/** The values of the 16 codes: quantiles of a normal distribution, scaled to reach from -1 to 1. */
const LEVELS = [
  -1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0, 0.0795803, 0.1609302, 0.2461123,
  0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
];
/** The largest value that is rounded to each code. */
const LIMITS = Float32Array.from(LEVELS, (level, code) => (level + (LEVELS[code + 1] ?? 3)) / 2);
/** The code at the start of each step from -1 to 1. A step is so short that it has at most one limit inside. */
const STEPS = 64;
const FIRST_CODES = Uint8Array.from({ length: 2 * STEPS + 1 }, (_, step) =>
  LIMITS.findIndex((limit) => step / STEPS - 1 <= limit),
);

/** Returns two codes in each byte, with the earlier in the high bits, and a scale for each block. */
export function quantizeNf4(values: Float32Array): { codes: Uint8Array; scales: Float32Array } {
  const codes = new Uint8Array(Math.ceil(values.length / 2));
  const scales = new Float32Array(Math.ceil(values.length / BLOCK));
  for (let start = 0; start < values.length; start += BLOCK) {
    const end = Math.min(start + BLOCK, values.length);
    let largest = 0;
    for (let i = start; i < end; i++) {
      const size = Math.abs(values[i]!);
      if (size > largest) largest = size;
    }
    scales[start / BLOCK] = largest;
    const inverse = largest > 0 ? 1 / largest : 0;
    for (let i = start; i < end; i++) {
      const value = values[i]! * inverse;
      const first = FIRST_CODES[((value + 1) * STEPS) | 0]!;
      codes[i >> 1]! |= (first + Number(value > LIMITS[first]!)) << (4 - 4 * (i & 1));
    }
  }
  return { codes, scales };
}

export function nf4Matrix({ data, dims }: FloatArray): FrozenMatrix {
  const columns = dims[1]!;
  const parts = rowRanges(dims).map(([start, end]) => {
    const { codes, scales } = quantizeNf4(data.subarray(start * columns, end * columns));
    return { rows: end - start, operands: [weight({ data: codes, dims: [codes.length] }), weight(floats(scales))] };
  });
  return matrixOf(parts, columns);
}

interface Nf4Part {
  readonly rows: number;
  readonly operands: readonly OnnxValue[];
}

/** This is apart from `nf4Matrix` so that its closures do not keep the float32 weight alive. */
function matrixOf(parts: readonly Nf4Part[], columns: number): FrozenMatrix {
  /** Computes x @ w^T, where w is the part's values read as a matrix that is `width` wide. */
  const product = (x: OnnxValue, { rows, operands }: Nf4Part, width: number): OnnxValue => {
    const attributes = { N: (rows * columns) / width, K: width, block_size: BLOCK, quant_type: 1 };
    return onnx("com.microsoft.MatMulBnb4", [x, ...operands], attributes);
  };
  // `n & -n` is the largest power of two that divides n.
  const side = Math.min(8, columns & -columns);

  return {
    forward(x, bias) {
      const y = concat(
        parts.map((part) => product(x, part, columns)),
        1,
      );
      return bias ? plus(y, bias) : y;
    },
    // The kernel can only multiply by the transpose, so the weight is recovered as its product with a small identity.
    backward: (dy) =>
      backwardInParts(dy, parts, (part, share) => {
        // The identity's size is computed from the share only so that a part is not recovered before it is needed.
        const size = onnx("Max", [onnx("Min", [onnx("Shape", [share]), ints(side)]), ints(side)]);
        const identity = onnx("EyeLike", [onnx("ConstantOfShape", [size])]);
        return reshape(transpose(product(identity, part, side), 1, 0), -1, columns);
      }),
  };
}
