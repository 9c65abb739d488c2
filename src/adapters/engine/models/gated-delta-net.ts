import { sum } from "../../../domain/statistics/moments.ts";
import { plus, sumRows, times } from "../graph/kernels.ts";
import { join, split } from "../graph/ops.ts";
import { differentiable, floats, onnx, type Tensor, weight } from "../graph/tensor.ts";
import { sigmoid, silu, softplus, swiglu } from "../layers/activations.ts";
import type { DeltaShape } from "../layers/delta-rule.ts";
import { headNorm } from "../layers/norms.ts";
import { shortConvolution } from "../layers/short-convolution.ts";
import { type ForwardPass, hooksOf, type ModelShape, type Projection } from "./architecture.ts";

export interface DeltaNetOptions extends DeltaShape {
  /** The tokens that the convolution reads, including the token itself. */
  readonly taps: number;
}

/** Added to the squared length of a query or key. It is fixed in transformers, whatever the config's epsilon. */
const LENGTH_EPSILON = 1e-6;

/** Returns the widths of queries, keys and values, which go through the convolution side by side. */
function qkvWidths({ keyHeads, heads, keyWidth, valueWidth }: DeltaShape): number[] {
  return [keyHeads * keyWidth, keyHeads * keyWidth, heads * valueWidth];
}

/** Returns the part of a model's shape that describes its delta nets, of which it has `count`. */
export function recurrentShape(
  options: DeltaNetOptions | undefined,
  count: number,
): Pick<ModelShape, "convLayers" | "convReach" | "convWidth" | "delta"> {
  if (!options || count === 0) return { convLayers: 0, convReach: 0, convWidth: 0 };
  return { convLayers: count, convReach: options.taps - 1, convWidth: sum(qkvWidths(options)), delta: options };
}

/** Defines a gated delta net, which takes the place of attention in a block. `block` is that block's module name. */
export function gatedDeltaNet(
  options: DeltaNetOptions,
  block: string,
  { width, epsilon }: { width: number; epsilon: number },
) {
  const { keyHeads, heads, keyWidth, valueWidth, taps } = options;
  const widths = qkvWidths(options);
  const convWidth = sum(widths);
  const named = (name: string): string => `${block}.linear_attn.${name}`;
  const projection = (inputWidth: number, outputs: Record<string, number>): Projection => ({
    role: "attention",
    inputWidth,
    modules: Object.entries(outputs).map(([name, width]) => ({ name: named(name), width })),
  });
  const into = projection(width, {
    in_proj_qkv: convWidth,
    in_proj_z: heads * valueWidth,
    in_proj_b: heads,
    in_proj_a: heads,
  });
  const out = projection(heads * valueWidth, { out_proj: width });

  /** Scales each head to this length, which is an RMSNorm with a constant gain. */
  const toLength = (x: Tensor, length: number): Tensor =>
    headNorm(x, weight(floats(Array(keyWidth).fill(length * keyWidth ** -0.5))), LENGTH_EPSILON / keyWidth, keyHeads);

  /** Returns what the layer adds to the residual stream, given its normalized input [tokens, width]. */
  function run(pass: ForwardPass, normed: Tensor, layer: number): Tensor {
    const hook = (name: string, x: Tensor | undefined): Tensor => hooksOf(pass, layer)(`linear_attn.hook_${name}`, x);
    const apart = (x: Tensor, suffix: string): Tensor[] =>
      split(x, widths).map((part, i) => hook("qkv"[i] + suffix, part));

    const [qkv, gate, b, a] = pass.project(normed, into);
    const x = join(apart(qkv!, "_pre_conv"), widths);
    const kernel = pass.weight(named("conv1d.weight"), convWidth, 1, taps);
    const [q, k, v] = apart(silu(shortConvolution([x, ...pass.earlier(x)], kernel)), "");

    const beta = hook("beta", sigmoid(b!)); // [tokens, heads]
    const g = hook("log_decay", logDecay(a!, pass.weight(named("dt_bias"), heads), pass.weight(named("A_log"), heads)));
    const z = hook("recurrence_out", pass.deltaRule([toLength(q!, keyWidth ** -0.5), toLength(k!, 1), v!, g, beta]));

    const even = headNorm(z, pass.weight(named("norm.weight"), valueWidth), epsilon, heads);
    return pass.project(swiglu(hook("gate_input", gate), even), out)[0]!;
  }
  return { into, out, run };
}

/** Computes -exp(logRate) * softplus(a + bias). `a` is [tokens, heads], and the others are [heads]. */
function logDecay(a: Tensor, bias: Tensor, logRate: Tensor): Tensor {
  const step = softplus(differentiable(plus(a, bias), [a, bias], (dy) => [dy, sumRows(dy)]));
  const factor = times(onnx("Exp", [logRate]), -1);
  const g = times(step, factor);
  return differentiable(g, [step, logRate], (dy) => [times(dy, factor), sumRows(times(dy, g))]);
}
