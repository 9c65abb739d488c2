import { meanLast, minus, plus, reshape, sumRows, times } from "../graph/kernels.ts";
import { differentiable, type OnnxValue, onnxOutputs, type Tensor } from "../graph/tensor.ts";

/** The parameters of a normalization layer: LayerNorm if there is a bias, and otherwise RMSNorm. */
export interface NormParameters {
  readonly gain: Tensor;
  readonly bias?: Tensor;
  readonly epsilon: number;
}

/** Returns the gain of a norm whose weight is stored as its difference from one. */
export function onePlus(weight: Tensor): Tensor {
  return differentiable(plus(weight, 1), [weight], (dy) => [dy]);
}

export function fusedNorm(x: Tensor, { gain, bias, epsilon }: NormParameters): Tensor {
  return bias ? layerNorm(x, gain, bias, epsilon) : rmsNorm(x, gain, epsilon);
}

/** RMSNorm over the last axis: x / rms(x) * gain. */
function rmsNorm(x: Tensor, gain: Tensor, epsilon: number): Tensor {
  const [y, inverseRms] = onnxOutputs(2, "SimplifiedLayerNormalization", [x, gain], { epsilon: { float: epsilon } });
  return differentiable(y!, [x, gain], (dy) => [
    throughScaling(times(dy, gain), x, inverseRms!),
    sumRows(times(dy, x, inverseRms!)),
  ]);
}

/** RMSNorm of each head by itself: x is [tokens, heads * headWidth] and gain is [headWidth]. */
export function headNorm(x: Tensor, gain: Tensor, epsilon: number, heads: number): Tensor {
  const apart = differentiable(reshape(x, 0, heads, -1), [x], (dy) => [reshape(dy, 0, -1)]);
  const normed = rmsNorm(apart, gain, epsilon);
  return differentiable(reshape(normed, 0, -1), [normed], (dy) => [reshape(dy, 0, heads, -1)]);
}

/** LayerNorm over the last axis: (x - mean(x)) / std(x) * gain + bias. */
function layerNorm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: number): Tensor {
  const [y, mean, inverseStd] = onnxOutputs(3, "LayerNormalization", [x, gain, bias], { epsilon: { float: epsilon } });
  return differentiable(y!, [x, gain, bias], (dy) => {
    const centred = minus(x, mean!);
    const dCentred = throughScaling(times(dy, gain), centred, inverseStd!);
    return [minus(dCentred, meanLast(dCentred)), sumRows(times(dy, centred, inverseStd!)), sumRows(dy)];
  });
}

/** For y = x * s with s = mean(x^2 + epsilon)^(-1/2): dx = s * dy - x * s^3 * mean(dy * x). */
function throughScaling(dy: OnnxValue, x: OnnxValue, s: OnnxValue): OnnxValue {
  return minus(times(dy, s), times(x, times(meanLast(times(dy, x)), s, s, s)));
}
