import { logSoftmax, maxLast, minus, times } from "../graph/kernels.ts";
import { differentiable, floats, type OnnxValue, onnx, type Tensor, weight } from "../graph/tensor.ts";

/** logits [rows, vocabulary] and targets [rows, 1] give each target's logprob, [rows, 1]. */
export function targetLogprobs(logits: Tensor, targets: OnnxValue): Tensor {
  const logprobs = logSoftmax(logits);
  return differentiable(onnx("GatherElements", [logprobs, targets], { axis: 1 }), [logits], (dy) => {
    // dy * (onehot(target) - softmax), without making the one-hot matrix.
    const spread = times(onnx("Exp", [logprobs]), times(dy, -1));
    return [onnx("ScatterElements", [spread, targets, dy], { axis: 1, reduction: "add" })];
  });
}

/** Returns each row's argmax (the first on a tie) and its logprob as floats [rows, 1]. WebGPU has no ArgMax. */
export function likeliest(logprobs: OnnxValue, vocabulary: number): { token: OnnxValue; logprob: OnnxValue } {
  const ids = weight(floats(Float32Array.from({ length: vocabulary }, (_, id) => id)));
  const logprob = maxLast(logprobs);
  // Scaling the gap to the maximum by 1e30 makes every other token lose, whatever its id.
  const token = minus(0, maxLast(minus(times(minus(logprobs, logprob), 1e30), ids)));
  return { token, logprob };
}
