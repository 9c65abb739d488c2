import { split } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";
import { swiglu } from "../layers/activations.ts";
import { type ForwardPass, hooksOf, type Projection } from "./architecture.ts";

/**
 * Runs a gated MLP on its normalized input [tokens, width], and returns what it adds to the residual stream. `gateUp`
 * has two modules, or one that holds both. `finish` is the model's norm or scaling of the output, if it has one.
 */
export function gatedMlp(
  pass: ForwardPass,
  normed: Tensor,
  layer: number,
  gateUp: Projection,
  down: Projection,
  { activation = swiglu, finish = (x: Tensor): Tensor => x } = {},
): Tensor {
  const hook = hooksOf(pass, layer);
  const parts = pass.project(hook("mlp.hook_in", normed), gateUp);
  const [gate, up] = parts.length > 1 ? parts : split(parts[0]!, [down.inputWidth, down.inputWidth]); // [tokens, mlpWidth]
  const activated = activation(hook("mlp.hook_pre", gate), hook("mlp.hook_pre_linear", up));
  const [mixed] = pass.project(hook("mlp.hook_post", activated), down);
  return hook("hook_mlp_out", finish(mixed!));
}
