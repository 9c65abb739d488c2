/**
 * The gated delta rule. Each head has a state S [keyWidth, valueWidth], which a token first decays, then corrects so
 * that its key recalls its value, and then reads:
 *
 *     S = exp(g) S,    u = beta (v - S^T k),    S = S + k u^T,    z = S^T q
 */
import { concat, matmul, minus, plus, reshape, sumLast, times, transpose } from "../graph/kernels.ts";
import { ints, type OnnxValue, onnx } from "../graph/tensor.ts";

export interface DeltaShape {
  /** The heads of queries and keys. Each serves `heads / keyHeads` consecutive heads of values. */
  readonly keyHeads: number;
  readonly heads: number;
  readonly keyWidth: number;
  readonly valueWidth: number;
}

/** q and k are [tokens, keyHeads * keyWidth], v is [tokens, heads * valueWidth], and g and beta are [tokens, heads]. */
export type DeltaInputs<Value = OnnxValue> = readonly [q: Value, k: Value, v: Value, g: Value, beta: Value];

export function stateLength({ heads, keyWidth, valueWidth }: DeltaShape): number {
  return heads * keyWidth * valueWidth;
}

const TRANS_A = { transA: true };
const TRANS_B = { transB: true };

/**
 * Runs a chunk of C tokens from one state [1, stateLength] with matrix products, and gives its gradient. `ancestors`
 * [C, C] is 1 where the column's token comes before the row's in its sequence. `exit` [C, 1] is 1 at the token whose
 * state is returned. If it is all zeros, so is that state.
 *
 * With D[i, j] the decay from token j to token i, and d[i] that from the chunk's start, the corrections U satisfy
 *
 *     U = beta (V - d K S - (K K^T * D * ancestors) U),
 *
 * which is a triangular system. Then Z = d Q S + (Q K^T * D) U.
 */
export function deltaChunk(
  { keyHeads, heads, keyWidth, valueWidth }: DeltaShape,
  inputs: DeltaInputs,
  entry: OnnxValue,
  ancestors: OnnxValue,
  exit: OnnxValue,
) {
  // Everything is [keyHeads, group, rows, columns]. Queries and keys have a group of one, which broadcasts.
  const group = heads / keyHeads;
  const byHead = (x: OnnxValue, size: number): OnnxValue => transpose(reshape(x, 0, keyHeads, size, -1), 1, 2, 0, 3);
  const byRow = (x: OnnxValue): OnnxValue => reshape(transpose(x, 2, 0, 1, 3), 0, -1);
  const asState = (x: OnnxValue): OnnxValue => reshape(x, keyHeads, group, keyWidth, valueWidth);
  const asRow = (column: OnnxValue): OnnxValue => reshape(column, 0, 0, 1, -1);
  const asColumn = (row: OnnxValue): OnnxValue => reshape(row, 0, 0, -1, 1);
  const sumOver = (x: OnnxValue, axis: number): OnnxValue => onnx("ReduceSum", [x, ints(axis)]);

  const [q, k] = [byHead(inputs[0], 1), byHead(inputs[1], 1)];
  const [v, g, beta] = [byHead(inputs[2], group), byHead(inputs[3], group), byHead(inputs[4], group)];
  const state = asState(entry);
  const identity = onnx("EyeLike", [ancestors]);
  const visible = plus(ancestors, identity);

  // Each stretch of g is summed by itself. A difference of running sums would lose digits after a strong decay.
  const steps = times(visible, asRow(g));
  const fromStart = onnx("Exp", [sumLast(steps)]);
  const decay = times(onnx("Exp", [matmul(steps, ancestors)]), visible);
  const earlierDecay = times(decay, ancestors);

  const overlap = times(matmul(k, k, TRANS_B), earlierDecay);
  const solver = onnx("com.microsoft.Inverse", [plus(times(overlap, beta), identity)]);
  const recalled = times(matmul(k, state), fromStart);
  const error = minus(v, recalled);
  const u = matmul(times(solver, asRow(beta)), error);

  const read = times(matmul(q, state), fromStart);
  const pattern = times(matmul(q, k, TRANS_B), decay);
  const z = plus(read, matmul(pattern, u));

  const toExit = asColumn(sumOver(times(decay, exit), 2));
  const kept = sumOver(times(fromStart, exit), 2);
  const written = times(u, toExit);
  const next = plus(times(state, kept), matmul(k, written, TRANS_A));

  /** Returns the gradients of the inputs side by side in one matrix, and the gradient of the entry's state. */
  function backward(zGradient: OnnxValue, nextGradient: OnnxValue): [inputs: OnnxValue, entry: OnnxValue] {
    const [dz, dNext] = [byHead(zGradient, group), asState(nextGradient)];
    const dWritten = matmul(k, dNext);
    const dU = plus(matmul(pattern, dz, TRANS_A), times(dWritten, toExit));
    const dRight = matmul(solver, dU, TRANS_A); // of the system's right side, beta * error
    const dSystem = matmul(dRight, u, { transB: true, scale: -1 });
    const dV = times(dRight, beta);
    const dBeta = plus(sumLast(times(dRight, error)), sumLast(times(dSystem, overlap)));

    const dPattern = matmul(dz, u, TRANS_B);
    const dOverlap = times(dSystem, beta);
    const [dQk, dKk] = [times(dPattern, decay), times(dOverlap, earlierDecay)];
    const [dQs, dKs] = [times(dz, fromStart), times(dV, times(fromStart, -1))];
    const dQ = plus(matmul(dQs, state, TRANS_B), matmul(dQk, k));
    const dK = plus(
      matmul(dKs, state, TRANS_B),
      matmul(written, dNext, TRANS_B),
      matmul(dQk, q, TRANS_A),
      matmul(plus(dKk, transpose(dKk, 0, 1, 3, 2)), k),
    );
    const dState = plus(times(dNext, kept), matmul(concat([q, k], 2), concat([dQs, dKs], 2), TRANS_A));

    // These are the gradients of the logarithms of `decay` and `fromStart`, which are both sums of g.
    const dLogDecay = plus(
      times(dPattern, pattern),
      times(dOverlap, overlap),
      times(exit, asRow(sumLast(times(dWritten, written)))),
    );
    const dKept = sumOver(sumLast(times(dNext, state)), 2);
    const dLogStart = plus(minus(sumLast(times(dz, read)), sumLast(times(dV, recalled))), times(dKept, kept, exit));
    const dG = asColumn(sumOver(times(plus(matmul(dLogDecay, ancestors, TRANS_B), dLogStart), visible), 2));

    const shared = [dQ, dK].map((x) => (group > 1 ? sumOver(x, 1) : x));
    return [concat([...shared, dV, dG, dBeta].map(byRow), 1), reshape(dState, 1, -1)];
  }
  return { z: byRow(z), next: reshape(next, 1, -1), backward };
}
