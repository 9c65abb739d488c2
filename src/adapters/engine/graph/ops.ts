/** The differentiable operations. Activations have the shape [tokens, width]. */
import {
  addToRows,
  concat,
  gatherRows,
  gemm,
  plus,
  reshape,
  splitAxis,
  times,
  transpose,
  zerosLike,
} from "./kernels.ts";
import { differentiable, jointlyDifferentiable, type OnnxValue, type Tensor } from "./tensor.ts";

/** Adds two tensors of equal shape. */
export function add(a: Tensor, b: Tensor): Tensor {
  return differentiable(plus(a, b), [a, b], (dy) => [dy, dy]);
}

/** Multiplies two tensors of equal shape elementwise. */
export function multiply(a: Tensor, b: Tensor): Tensor {
  return differentiable(times(a, b), [a, b], (dy) => [times(dy, b), times(dy, a)]);
}

/** Multiplies by a constant, if there is one. */
export function scaled(x: Tensor, factor = 1): Tensor {
  return factor === 1 ? x : differentiable(times(x, factor), [x], (dy) => [times(dy, factor)]);
}

export function split(x: Tensor, widths: readonly number[]): Tensor[] {
  return jointlyDifferentiable(splitAxis(x, widths, 1), [x], (dys) => [concat(dys, 1)]);
}

/** The inverse of `split`. */
export function join(parts: readonly Tensor[], widths: readonly number[]): Tensor {
  return differentiable(concat(parts, 1), parts, (dy) => splitAxis(dy, widths, 1));
}

/** Splits each head of x [tokens, heads * 2 * headWidth] into its two halves. */
export function splitHeads(x: Tensor, heads: number, headWidth: number): Tensor[] {
  const byHead = (y: OnnxValue): OnnxValue => reshape(y, 0, heads, -1);
  const halves = splitAxis(byHead(x), [headWidth, headWidth], 2).map((half) => reshape(half, 0, -1));
  return jointlyDifferentiable(halves, [x], (dys) => [reshape(concat(dys.map(byHead), 2), 0, -1)]);
}

/** LoRA's down-projection: x [tokens, in] times the transpose of a [rank, in]. */
export function loraDown(x: Tensor, a: Tensor): Tensor {
  return differentiable(gemm(x, a, { transB: true }), [x, a], (dy) => [gemm(dy, a), gemm(dy, x, { transA: true })]);
}

/** LoRA's up-projection: y + scale * (low [tokens, rank] times the transpose of b [out, rank]). */
export function addLoraUp(y: Tensor, low: Tensor, b: Tensor, scale: number): Tensor {
  return differentiable(gemm(low, b, { transB: true, scale }, y), [y, low, b], (dy) => [
    dy,
    gemm(dy, b, { scale }),
    // Transposing is slow, so transpose the low-rank operand and the small result instead of dy.
    transpose(gemm(low, dy, { transA: true, scale }), 1, 0),
  ]);
}

/** Selects the rows x[index]. An index may repeat. */
export function selectRows(x: Tensor, index: OnnxValue): Tensor {
  return differentiable(gatherRows(x, index), [x], (dy) => [addToRows(zerosLike(x), index, dy)]);
}
