import { concat, plus, reshape, splitAxis, sumRows, times, transpose } from "../graph/kernels.ts";
import { differentiable, type Tensor } from "../graph/tensor.ts";

/**
 * A causal depthwise convolution. `recent` holds the input at each token, at the token before, and so on. `kernel` is
 * [width, 1, taps] as PyTorch stores it, with the oldest tap first.
 */
export function shortConvolution(recent: readonly Tensor[], kernel: Tensor, bias?: Tensor): Tensor {
  const byTap = transpose(reshape(kernel, 0, -1), 1, 0);
  const taps = splitAxis(byTap, Array(recent.length).fill(1), 0).toReversed(); // each [1, width]
  const sum = plus(...recent.map((x, i) => times(x, taps[i]!)));
  const y = differentiable(sum, [kernel, ...recent], (dy) => {
    const dTaps = recent.map((x) => reshape(sumRows(times(dy, x)), -1, 1, 1));
    return [concat(dTaps.toReversed(), 2), ...taps.map((tap) => times(dy, tap))];
  });
  return bias ? differentiable(plus(y, bias), [y, bias], (dy) => [dy, sumRows(dy)]) : y;
}
