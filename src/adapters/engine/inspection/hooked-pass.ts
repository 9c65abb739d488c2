import { getOrCreate } from "../../../domain/collections.ts";
import { matmul, meanLast, minus, plus, reshape, splitAxis, sumLast, times, transpose } from "../graph/kernels.ts";
import { differentiable, floats, ints, type OnnxValue, onnx, type Tensor, weight } from "../graph/tensor.ts";
import type { NormParameters } from "../layers/norms.ts";
import type { ForwardPass, Projection } from "../models/architecture.ts";
import type { PaddedBatch } from "./padded-batch.ts";

export interface HookHandler {
  /** Whether a hook is in use. A step with no hook in use keeps its fused operator. */
  wants(name: string): boolean;
  readonly hook: ForwardPass["hook"];
}

/** Builds a forward pass that also has the hooks inside norms and attention, which training and sampling fuse. */
export function hookedPass(
  padded: PaddedBatch,
  { wants, hook }: HookHandler,
  project = padded.pass.project,
): ForwardPass {
  const { pass, shape } = padded;
  const under =
    (prefix: string): ForwardPass["hook"] =>
    (name, x) =>
      hook(`${prefix}.${name}`, x);
  const bases = new Map<number, Tensor>();
  return {
    ...pass,
    hook,
    project,
    norm: (name, x, norm) =>
      wants(`${name}.hook_scale`) || wants(`${name}.hook_normalized`)
        ? hookedNorm(x, norm, shape.width, under(name))
        : pass.norm(name, x, norm),
    attend: (q, k, v, layer) => padded.attend(q, k, v, layer, under(`blocks.${layer}.attn`)),
    mergeHeads(z, projection, layer) {
      if (!wants(`blocks.${layer}.attn.hook_result`)) return project(z, projection)[0]!;
      const basis = getOrCreate(bases, projection.inputWidth, () => basisAndOrigin(projection.inputWidth));
      const sizes = { heads: shape.attention[layer]!.heads, width: shape.width };
      return sumOfHeads(z, affineParts(pass, projection, basis), sizes, under(`blocks.${layer}.attn`));
    },
  };
}

function hookedNorm(
  x: Tensor,
  { gain, bias, epsilon }: NormParameters,
  width: number,
  hook: ForwardPass["hook"],
): Tensor {
  const centre = (value: OnnxValue): OnnxValue => minus(value, meanLast(value));
  const over = (a: OnnxValue, b: OnnxValue): OnnxValue => onnx("Div", [a, b]);

  const centred = bias ? differentiable(centre(x), [x], (dy) => [centre(dy)]) : x;
  const rms = onnx("Sqrt", [plus(meanLast(times(centred, centred)), epsilon)]);
  const scale = hook(
    "hook_scale",
    differentiable(rms, [centred], (dy) => [times(centred, over(dy, times(rms, width)))]),
  );
  const ratio = over(centred, scale);
  const normalized = hook(
    "hook_normalized",
    differentiable(ratio, [centred, scale], (dy) => [
      over(dy, scale),
      over(sumLast(times(dy, ratio)), times(scale, -1)),
    ]),
  );
  const gained = times(normalized, gain);
  return differentiable(bias ? plus(gained, bias) : gained, [normalized], (dy) => [times(dy, gain)]);
}

/** Returns a [size + 1, size] matrix: the identity, followed by a row of zeros. */
function basisAndOrigin(size: number): Tensor {
  const data = new Float32Array((size + 1) * size);
  for (let i = 0; i < size; i++) data[i * size + i] = 1;
  return weight(floats(data, [size + 1, size]));
}

interface AffineMap {
  readonly matrix: OnnxValue;
  readonly bias: OnnxValue;
}

/** Recovers a projection's matrix and bias by applying it to a basis, which includes the adapter and quantization. */
function affineParts(pass: ForwardPass, projection: Projection, basis: Tensor): AffineMap {
  const [images, bias] = splitAxis(pass.project(basis, projection)[0]!, [projection.inputWidth, 1], 0);
  return { matrix: minus(images!, bias!), bias: bias! };
}

function sumOfHeads(
  z: Tensor,
  { matrix, bias }: AffineMap,
  { heads, width }: { heads: number; width: number },
  hook: ForwardPass["hook"],
): Tensor {
  const matrices = reshape(matrix, 1, heads, -1, width);
  const throughEach = (x: OnnxValue, transB: boolean): OnnxValue => {
    const byHead = transpose(reshape(x, 0, 1, heads, -1), 1, 2, 0, 3); // [1, heads, rows, last]
    return reshape(transpose(matmul(byHead, matrices, { transB }), 2, 0, 1, 3), 0, -1);
  };
  const results = hook(
    "hook_result",
    differentiable(throughEach(z, false), [z], (dy) => [throughEach(dy, true)]),
  ); // [rows, heads * width]
  const sum = onnx("ReduceSum", [reshape(results, 0, heads, width), ints(1)], { keepdims: 0 });
  return differentiable(plus(sum, bias), [results], (dy) => [onnx("Tile", [dy, ints(1, heads)])]);
}
