import { transposed } from "../../../domain/analysis/nd-array.ts";
import { range } from "../../../domain/collections.ts";
import { gemm, plus, splitAxis, transpose } from "../graph/kernels.ts";
import { type FloatArray, floats, type OnnxValue, onnx, weight } from "../graph/tensor.ts";

/** The forward and backward matrix products of a frozen weight W [out, in]. */
export interface FrozenMatrix {
  /** Computes x [rows, in] @ W^T + bias. `fewRows` means that the product is bound by memory, not arithmetic. */
  forward(x: OnnxValue, bias: OnnxValue | undefined, fewRows: boolean): OnnxValue;
  /** Computes the input's gradient, dy [rows, out] @ W. */
  backward(dy: OnnxValue): OnnxValue;
  /** W itself, if it is held in float32 and never changes. */
  readonly floats?: FloatArray;
}

export function floatMatrix(w: OnnxValue): FrozenMatrix {
  return {
    // The kernel repacks its right operand on every call, so with few rows the weight goes on the left.
    forward: (x, bias, fewRows) =>
      fewRows && !bias ? transpose(gemm(w, transpose(x, 1, 0)), 1, 0) : gemm(x, w, { transB: true }, bias),
    backward: (dy) => gemm(dy, w),
  };
}

/** The most weights that a product widens to float32 at once. */
const WIDENED_WEIGHTS = 2 ** 23;

/** Splits a matrix's rows into equal ranges of at most about `size` weights, which start at multiples of 64. */
export function rowRanges(dims: readonly number[], size = WIDENED_WEIGHTS): [start: number, end: number][] {
  const [rows, columns] = dims as [number, number];
  const height = 64 * Math.ceil(rows / Math.ceil((rows * columns) / size) / 64);
  return range(Math.ceil(rows / height)).map((i) => [i * height, Math.min(rows, (i + 1) * height)]);
}

/** Computes dy @ W for a W that is split by rows. `widen` gives a part in float32, for its share of dy's columns. */
export function backwardInParts<Part extends { readonly rows: number }>(
  dy: OnnxValue,
  parts: readonly Part[],
  widen: (part: Part, share: OnnxValue) => OnnxValue,
): OnnxValue {
  const shares = splitAxis(
    dy,
    parts.map(({ rows }) => rows),
    1,
  );
  // If each product took the sum so far as its addend, a loop's body would widen all the parts before the first product.
  return plus(...shares.map((share, i) => gemm(share, widen(parts[i]!, share))));
}

/** An int8 weight. The kernel sums along the quantized axis, so the backward product lazily makes a transposed copy. */
export function int8Matrix(load: () => FloatArray): FrozenMatrix {
  let [forward, backward]: Array<((x: OnnxValue) => OnnxValue) | undefined> = [];
  return {
    forward(x, bias) {
      forward ??= int8Product(load());
      return bias ? plus(forward(x), bias) : forward(x);
    },
    backward(dy) {
      backward ??= int8Product(transposed(load()));
      return backward(dy);
    },
  };
}

/** The number of weights that share a scale, as in llama.cpp's Q8_0. Activations are quantized in the same blocks. */
const BLOCK = 32;
const ZERO_POINT = 128;
const INT8_ARITHMETIC = 4;

/** Returns a function that computes x @ w^T, with w quantized to 8 bits. */
function int8Product({ data, dims }: FloatArray): (x: OnnxValue) => OnnxValue {
  const [rows, columns] = dims as [number, number];
  const blocks = Math.ceil(columns / BLOCK);
  const codes = new Uint8Array(rows * blocks * BLOCK).fill(ZERO_POINT);
  const scales = new Float32Array(rows * blocks);

  for (let block = 0; block < scales.length; block++) {
    const column = (block % blocks) * BLOCK;
    const start = Math.floor(block / blocks) * columns + column;
    const length = Math.min(BLOCK, columns - column);
    let largest = 0;
    for (let i = 0; i < length; i++) largest = Math.max(largest, Math.abs(data[start + i]!));
    scales[block] = largest / 127;
    const inverse = largest > 0 ? 127 / largest : 0;
    // A Uint8Array truncates what is stored in it, so adding 0.5 rounds to nearest.
    for (let i = 0; i < length; i++) codes[block * BLOCK + i] = data[start + i]! * inverse + ZERO_POINT + 0.5;
  }

  const packed = [{ data: codes, dims: [rows, blocks, BLOCK] }, floats(scales, [rows, blocks])];
  const operands = packed.map((array) => weight(array, { compiledIn: true }));
  const attributes = { N: rows, K: columns, bits: 8, block_size: BLOCK, accuracy_level: INT8_ARITHMETIC };
  return (x) => onnx("com.microsoft.MatMulNBits", [x, ...operands], attributes);
}
