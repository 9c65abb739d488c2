import { concat, matmul, plus, reshape, softmax, sumLast, times, transpose } from "../graph/kernels.ts";
import { ints, type OnnxValue, onnx, stopGradient, type Tensor } from "../graph/tensor.ts";
import type { AttentionShape } from "../models/architecture.ts";

interface PastKeyValues {
  /** The cached keys. They and the values are [sequences, kvHeads, capacity, headWidth]. */
  readonly keys: OnnxValue;
  readonly values: OnnxValue;
  /** The additive attention mask over the cache, [sequences, 1, 1, capacity]. */
  readonly mask: OnnxValue;
}

/**
 * Decoding attention: each sequence's one new token attends to the KV cache and to itself. The scores are concatenated
 * instead of the keys, so that the cache is never copied.
 */
export function cachedAttention(
  shape: AttentionShape,
  q: OnnxValue,
  k: OnnxValue,
  v: OnnxValue,
  past: PastKeyValues,
): Tensor {
  const byHead = (x: OnnxValue): OnnxValue => reshape(x, 0, shape.kvHeads, -1, shape.headWidth);
  const queries = times(byHead(q), shape.scale); // [sequences, kvHeads, group, headWidth]
  const ownScore = sumLast(times(queries, byHead(k)));
  // The cached keys are the left operand, because the kernel would repack a right operand on every call.
  const pastScores = transpose(matmul(past.keys, queries, { transB: true }), 0, 1, 3, 2);

  const pattern = softmax(concat([ownScore, plus(pastScores, past.mask)], -1));
  const columns = (from: number, to: number): OnnxValue => onnx("Slice", [pattern, ints(from), ints(to), ints(-1)]);
  const z = plus(times(columns(0, 1), byHead(v)), matmul(columns(1, 2 ** 31 - 1), past.values));
  return stopGradient(reshape(z, 0, -1));
}
