/**
 * The gated delta rule in decoding. Writing every state at every token would take longer than the model's products, so
 * a step only reads it, along with the keys and corrections of the tokens since it was last written:
 *
 *     S = decays[0] state + sum over j of decays[1 + j] keys[j] corrections[j]^T
 */
import { concat, matmul, minus, plus, reshape, splitAxis, sumLast, times } from "../graph/kernels.ts";
import { type OnnxValue, onnx } from "../graph/tensor.ts";
import type { DeltaInputs, DeltaShape } from "./delta-rule.ts";

/** The tokens between two writes of the states. */
export const PENDING_TOKENS = 16;

/** One layer's states, with their pending tokens. Each part has a row for each sequence. */
export interface PendingStates<Part> {
  /** [heads, keyWidth, valueWidth] */
  readonly state: Part;
  /** [keyHeads, PENDING_TOKENS, keyWidth] */
  readonly keys: Part;
  /** [heads, PENDING_TOKENS, valueWidth] */
  readonly corrections: Part;
  /** [heads, 1 + PENDING_TOKENS], with zeros where no token is pending yet. */
  readonly decays: Part;
}

/** Runs one token of each sequence. `pending` is that token's key, correction and decay, side by side. */
export function deltaStep(shape: DeltaShape, inputs: DeltaInputs, states: PendingStates<OnnxValue>) {
  const { keyHeads, heads } = shape;
  const { state, keys, corrections, kept, weights } = byHead(shape, states);
  const [q, k, v, g, beta] = inputs.map((x, i) => reshape(x, 0, keyHeads, i < 2 ? 1 : heads / keyHeads, 1, -1));
  const decay = onnx("Exp", [g!]);

  const both = concat([q!, k!], 3);
  const overlaps = times(matmul(both, keys, { transB: true }), reshape(weights, 0, 0, 0, 1, -1));
  const found = times(plus(times(matmul(both, state), kept), matmul(overlaps, corrections)), decay);
  const [read, recalled] = splitAxis(found, [1, 1], 3);
  const u = times(minus(v!, recalled!), beta!);
  const z = plus(read!, times(u, sumLast(times(q!, k!))));
  const flat = (x: OnnxValue): OnnxValue => reshape(x, 0, -1);
  return { z: flat(z), pending: concat([k!, u, decay].map(flat), 1) };
}

/** Returns the states with their pending tokens written in, as [sequences, stateLength]. */
export function writtenStates(shape: DeltaShape, states: PendingStates<OnnxValue>): OnnxValue {
  const { state, keys, corrections, kept, weights } = byHead(shape, states);
  return reshape(plus(times(state, kept), matmul(keys, times(corrections, weights), { transA: true })), 0, -1);
}

/** Shapes each part as [sequences, keyHeads, group, rows, columns]. */
function byHead({ keyHeads, heads, keyWidth, valueWidth }: DeltaShape, states: PendingStates<OnnxValue>) {
  const grouped = (x: OnnxValue, columns: number): OnnxValue => reshape(x, 0, keyHeads, heads / keyHeads, -1, columns);
  const [kept, weights] = splitAxis(grouped(states.decays, 1), [1, PENDING_TOKENS], 3);
  return {
    state: grouped(states.state, valueWidth),
    keys: reshape(states.keys, 0, keyHeads, 1, -1, keyWidth),
    corrections: grouped(states.corrections, valueWidth),
    kept: kept!,
    weights: weights!,
  };
}
