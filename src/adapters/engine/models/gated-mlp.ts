import type { Tensor } from "../graph/tensor.ts";
import { swiglu } from "../layers/activations.ts";
import { type ForwardPass, hooksOf, type Projection } from "./architecture.ts";

/** Runs a SwiGLU MLP on its normalized input [tokens, width], and returns what it adds to the residual stream. */
export function gatedMlp(
  pass: ForwardPass,
  normed: Tensor,
  layer: number,
  gateUp: Projection,
  down: Projection,
): Tensor {
  const hook = hooksOf(pass, layer);
  const [gate, up] = pass.project(hook("mlp.hook_in", normed), gateUp); // [tokens, mlpWidth]
  const activated = swiglu(hook("mlp.hook_pre", gate), hook("mlp.hook_pre_linear", up));
  const [mixed] = pass.project(hook("mlp.hook_post", activated), down);
  return hook("hook_mlp_out", mixed);
}
