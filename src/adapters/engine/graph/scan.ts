import { dtypeOf, input, ints, type OnnxValue, onnx, onnxOutputs, stopGradient, type Tensor } from "./tensor.ts";

type TensorTuple<T extends readonly unknown[]> = { readonly [K in keyof T]: Tensor };

export interface ScanResult {
  /** The loop's state after the last slice. */
  readonly state: readonly OnnxValue[];
  /** The outputs of each step, stacked along a new first axis. */
  readonly stacked: readonly OnnxValue[];
}

/**
 * Runs `step` on each slice along the first axis of `over`, carrying a state between steps. Only one slice's
 * intermediates exist at a time, which bounds the memory of attention and the output layer. `step` returns matrices.
 * With `reverse` the last slice runs first, and the outputs are still stacked in the slices' order.
 */
export function scan<const Over extends readonly OnnxValue[], const State extends readonly OnnxValue[]>(
  over: Over,
  initial: State,
  step: (slices: TensorTuple<Over>, state: TensorTuple<State>) => ScanResult,
  { reverse = false } = {},
): ScanResult {
  const slices = over.map((value) => input(dtypeOf(value)));
  const state = initial.map(() => input());
  const next = step(slices as TensorTuple<Over>, state as TensorTuple<State>);
  const body = { parameters: [...state, ...slices], results: [...next.state, ...next.stacked] };
  const outputs = onnxOutputs(body.results.length, "Scan", [...initial, ...over], {
    body,
    num_scan_inputs: over.length,
    ...(reverse && { scan_input_directions: over.map(() => 1), scan_output_directions: next.stacked.map(() => 1) }),
  });
  return { state: outputs.slice(0, initial.length), stacked: outputs.slice(initial.length) };
}

/** A version of `scan` that builds no loop, for inputs whose first axis has length one. */
export const scanOneSlice: typeof scan = (over, initial, step) => {
  const slices = over.map((value) => stopGradient(onnx("Squeeze", [value, ints(0)])));
  const { state, stacked } = step(
    slices as TensorTuple<typeof over>,
    initial.map(stopGradient) as TensorTuple<typeof initial>,
  );
  return { state, stacked: stacked.map((value) => onnx("Unsqueeze", [value, ints(0)])) };
};
