/**
 * Matrix products in 8-bit integers, with one scale for each token and one for each output. That lets the processor
 * sum whole rows as integers, which is over twice as fast as the scale for each block that `frozen-matrix.ts` has.
 *
 * A few of an encoder's activations are far larger than the rest, and would use up their row's range. So both operands
 * are first rotated by a Hadamard matrix, which spreads such values out and leaves the product unchanged.
 */
import { fillUniform } from "../../../domain/random.ts";
import { maxLast, plus, reshape, times } from "../graph/kernels.ts";
import type { OnnxRuntime } from "../graph/runtime.ts";
import {
  type FloatArray,
  floats,
  input,
  type NumericArray,
  type OnnxValue,
  onnx,
  scalar,
  weight,
} from "../graph/tensor.ts";

/** The number of inputs that are rotated together. More would be slower, and hardly more exact. */
const MAX_BLOCK = 64;
const LARGEST_CODE = 127;
const ZERO_POINT = 128;
/** Keeps a row of zeros from having a scale of zero. */
const TINY = 1e-30;

/** Computes x [tokens, in] @ w^T, for w [out, in]. It overwrites `w`. */
export function int8Product(x: OnnxValue, w: FloatArray): OnnxValue {
  const [outputs, inputs] = w.dims as [number, number];
  // `n & -n` is the largest power of two that divides n.
  const block = Math.min(MAX_BLOCK, inputs & -inputs);
  const codes = new Int8Array(inputs * outputs);
  const scales = new Float32Array(outputs);
  rotate(w.data, block);
  for (let output = 0; output < outputs; output++) {
    const row = w.data.subarray(output * inputs, (output + 1) * inputs);
    let largest = TINY;
    for (let i = 0; i < inputs; i++) largest = Math.max(largest, Math.abs(row[i]!));
    const inverse = LARGEST_CODE / largest;
    scales[output] = 1 / inverse;
    for (let i = 0; i < inputs; i++) codes[i * outputs + output] = Math.floor(row[i]! * inverse + 0.5);
  }

  const rotation = new Float32Array(block * block).map((_, cell) => Number(cell % (block + 1) === 0));
  rotate(rotation, block);
  const blocks = onnx("MatMul", [reshape(x, -1, block), compiledIn(floats(rotation, [block, block]))]);
  const rotated = reshape(blocks, -1, inputs);
  const tokenScales = times(plus(maxLast(onnx("Abs", [rotated])), TINY), 1 / LARGEST_CODE);
  const scaled = times(rotated, onnx("Reciprocal", [tokenScales]));
  return times(integerProduct(scaled, { data: codes, dims: [inputs, outputs] }, floats(scales)), tokenScales);
}

/** Whether this processor's integer products are exact. Without VNNI, x86 adds pairs in 16 bits, which overflow. */
export async function hasExactInt8(runtime: OnnxRuntime): Promise<boolean> {
  const [x, size] = [input(), 64];
  const codes = { data: new Int8Array(size * size).fill(LARGEST_CODE), dims: [size, size] };
  const graph = await runtime.compile([integerProduct(x, codes, floats([1]))]);
  const [product] = await graph.run([[x, floats(codes.data, codes.dims)]]);
  await graph.release();
  return product!.data.every((value) => value === size * LARGEST_CODE ** 2);
}

/** Rounds x [tokens, in] to integers, and multiplies it by codes [in, out] and by their scales [out]. */
function integerProduct(x: OnnxValue, codes: NumericArray, scales: FloatArray): OnnxValue {
  const zero = compiledIn({ data: Uint8Array.of(ZERO_POINT), dims: [] });
  const rounded = onnx("QuantizeLinear", [x, scalar(1), zero]);
  return onnx("com.microsoft.MatMulIntegerToFloat", [rounded, compiledIn(codes), scalar(1), compiledIn(scales), zero]);
}

const compiledIn = (array: NumericArray): OnnxValue => weight(array, { compiledIn: true });

/** Random signs keep the transform from gathering a block's mean into one large value. */
const SIGNS = fillUniform(new Float32Array(MAX_BLOCK), 1, [0]).map(Math.sign);

/** Rotates each block of values in place: random signs, and then the fast Walsh-Hadamard transform. */
function rotate(values: Float32Array, block: number): void {
  const scale = block ** -0.5;
  for (let start = 0; start < values.length; start += block) {
    for (let i = 0; i < block; i++) values[start + i]! *= SIGNS[i]! * scale;
    for (let step = 1; step < block; step *= 2) {
      for (let group = start; group < start + block; group += 2 * step) {
        for (let i = group; i < group + step; i++) {
          const a = values[i]!;
          const b = values[i + step]!;
          values[i] = a + b;
          values[i + step] = a - b;
        }
      }
    }
  }
}
