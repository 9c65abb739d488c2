import { getOrCreate } from "../../../domain/collections.ts";
import { matmul, minus, plus, reshape, softmax, sumLast, times, transpose } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, input, type OnnxValue, type Tensor } from "../graph/tensor.ts";
import type { AttentionShape } from "../models/architecture.ts";
import { eachVisible, MASKED, type TokenForest } from "./attention-mask.ts";

/** Causal attention over a forest of packed tokens. */
export interface Attention {
  /** The largest tile size. The number of queries must divide into equal tiles of at most this size. */
  readonly maxTileQueries: number;
  /** q is [queries, heads * headWidth]; k and v are [cached + queries, kvHeads * headWidth]. */
  attend(q: Tensor, k: Tensor, v: Tensor, shape: AttentionShape): Tensor;
  feed(forest: TokenForest, tileCount: number): GraphInputs;
}

/**
 * Grouped-query attention of Q queries over K keys, with its gradient. Inputs and outputs are [rows, width]. The G
 * query heads that share a key head are stacked as rows, so that keys are never repeated.
 */
export function attention(
  { heads, kvHeads, headWidth, scale }: AttentionShape,
  q: OnnxValue,
  k: OnnxValue,
  v: OnnxValue,
  mask: OnnxValue,
) {
  const byHead = (x: OnnxValue): OnnxValue =>
    reshape(transpose(reshape(x, 0, -1, headWidth), 1, 0, 2), kvHeads, 1, -1, headWidth);
  const byRow = (x: OnnxValue): OnnxValue => reshape(transpose(reshape(x, heads, -1, headWidth), 1, 0, 2), 0, -1);

  const queries = byHead(q); // [kvHeads, 1, G * Q, headWidth]
  const [keys, values] = [byHead(k), byHead(v)]; // [kvHeads, 1, K, headWidth]
  const scores = reshape(matmul(queries, keys, { transB: true, scale }), kvHeads, heads / kvHeads, -1, 0);
  const pattern = reshape(softmax(plus(scores, mask)), kvHeads, 1, -1, 0); // [kvHeads, 1, G * Q, K]

  function backward(z: OnnxValue, dz: OnnxValue): [dq: OnnxValue, dk: OnnxValue, dv: OnnxValue] {
    const dOut = byHead(dz);
    // The softmax gradient needs sum(pattern * dPattern) per query, which equals the cheaper sum(z * dz).
    const expected = sumLast(times(dOut, byHead(z)));
    const dScores = times(pattern, minus(matmul(dOut, values, { transB: true }), expected));
    // Transposing the smaller operand is cheaper, and gives [kvHeads, 1, headWidth, K].
    const byKey = (x: OnnxValue): OnnxValue => transpose(reshape(x, kvHeads * headWidth, -1), 1, 0);
    return [
      byRow(matmul(dScores, keys, { scale })),
      byKey(matmul(queries, dScores, { transA: true, scale })),
      byKey(matmul(dOut, pattern, { transA: true })),
    ];
  }
  return { z: byRow(matmul(pattern, values)), backward };
}

/** Attention with one full mask. It uses a few large matrix products and no loop, which suits a GPU. */
export class DenseAttention implements Attention {
  readonly maxTileQueries = Number.MAX_SAFE_INTEGER;
  /** The mask for each window in use. */
  private readonly masks = new Map<number, Tensor>();

  *feed(forest: TokenForest): GraphInputs {
    const keys = forest.parents.length;
    const queries = keys - forest.cached;
    for (const [window, tensor] of this.masks) {
      const mask = new Float32Array(queries * keys).fill(MASKED);
      eachVisible(forest, 0, queries, window, (query, key) => {
        mask[query * keys + key] = 0;
      });
      yield [tensor, floats(mask, [queries, keys])];
    }
  }

  attend(q: Tensor, k: Tensor, v: Tensor, shape: AttentionShape): Tensor {
    const mask = getOrCreate(this.masks, shape.window, () => input());
    const { z, backward } = attention(shape, q, k, v, mask);
    return differentiable(z, [q, k, v], (dz) => backward(z, dz));
  }
}
