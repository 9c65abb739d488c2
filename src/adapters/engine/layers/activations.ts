import { minus, plus, times } from "../graph/kernels.ts";
import { multiply } from "../graph/ops.ts";
import { differentiable, onnx, type Tensor } from "../graph/tensor.ts";

/** SwiGLU: silu(gate) * up. It has one fused backward rule, so that only `gate` and `up` are saved. */
export function swiglu(gate: Tensor, up: Tensor): Tensor {
  const silu = onnx("com.microsoft.QuickGelu", [gate], { alpha: { float: 1 } });
  return differentiable(times(silu, up), [gate, up], (dy) => {
    // With s = sigmoid(gate): silu = gate * s, and silu' = s * (1 + gate - silu).
    const s = onnx("Sigmoid", [gate]);
    const dyS = times(dy, s);
    return [times(dyS, up, plus(times(gate, minus(1, s)), 1)), times(dyS, gate)];
  });
}

const SQRT_2_OVER_PI = Math.sqrt(2 / Math.PI);
const GELU_CUBIC = 0.044715;

/** GPT-2's approximation of GELU: x / 2 * (1 + tanh(u)), with u = sqrt(2 / pi) * (x + 0.044715 x^3). */
export function gelu(x: Tensor): Tensor {
  return differentiable(onnx("com.microsoft.FastGelu", [x]), [x], (dy) => {
    const cubic = times(x, x, SQRT_2_OVER_PI * GELU_CUBIC);
    const tanh = onnx("Tanh", [times(x, plus(cubic, SQRT_2_OVER_PI))]);
    const du = plus(times(cubic, 3), SQRT_2_OVER_PI);
    return [times(dy, plus(tanh, 1), plus(times(x, du, minus(1, tanh)), 1), 0.5)];
  });
}

/** GeGLU: gelu(gate) * up. */
export function geglu(gate: Tensor, up: Tensor): Tensor {
  return multiply(gelu(gate), up);
}

/** Bounds x smoothly between -cap and cap, as cap * tanh(x / cap). */
export function softCapped(x: Tensor, cap: number): Tensor {
  const tanh = onnx("Tanh", [times(x, 1 / cap)]);
  return differentiable(times(tanh, cap), [x], (dy) => [times(dy, minus(1, times(tanh, tanh)))]);
}

export function sigmoid(x: Tensor): Tensor {
  const s = onnx("Sigmoid", [x]);
  return differentiable(s, [x], (dy) => [times(dy, s, minus(1, s))]);
}

export function silu(x: Tensor): Tensor {
  return differentiable(onnx("com.microsoft.QuickGelu", [x], { alpha: { float: 1 } }), [x], (dy) => {
    const s = onnx("Sigmoid", [x]);
    return [times(dy, s, plus(times(x, minus(1, s)), 1))];
  });
}

/** log(1 + exp(x)). Its slope is sigmoid(x), but that kernel has few correct digits where the result is small. */
export function softplus(x: Tensor): Tensor {
  const y = onnx("Softplus", [x]);
  return differentiable(y, [x], (dy) => [times(dy, onnx("Exp", [minus(x, y)]))]);
}
