import { plus, zerosLike } from "./kernels.ts";
import { type BackwardRule, differentiable, type OnnxValue, onnx, stopGradient, type Tensor } from "./tensor.ts";

/** Reverse-mode autodiff: given the gradient of `output`, returns the gradient of each of `targets`. */
export function backpropagate(output: Tensor, gradient: OnnxValue, targets: readonly Tensor[]): OnnxValue[] {
  const gradients = new Map<Tensor, OnnxValue>([[output, gradient]]);
  const gradientOf = (tensor: Tensor): OnnxValue => gradients.get(tensor) ?? zerosLike(tensor);

  for (const { inputs, outputs, backward } of rulesBetween(targets, output).reverse()) {
    backward(outputs.map((tensor) => stopGradient(gradientOf(tensor)))).forEach((share, i) => {
      const sum = gradients.get(inputs[i]!);
      gradients.set(inputs[i]!, sum ? plus(sum, share) : share);
    });
  }
  return targets.map(gradientOf);
}

/**
 * Gradient checkpointing: keeps only `x` and recomputes `f(x)` in the backward pass, for about 50% more compute. The
 * parameters are asked for after `f` is traced, which may be what finds them.
 */
export function withGradientCheckpointing(
  f: (x: Tensor) => Tensor,
  x: Tensor,
  findParameters: () => readonly Tensor[],
): Tensor {
  const y = f(stopGradient(x));
  const parameters = findParameters();
  const reached = new Set(rulesBetween(parameters, y).flatMap(({ inputs }) => inputs));
  const used = parameters.filter((parameter) => reached.has(parameter));
  return differentiable(y, [x, ...used], (dy) => {
    // This no-op reshape depends on dy, which stops the runtime from recomputing before the backward pass.
    const again = stopGradient(onnx("Reshape", [x, onnx("Shape", [dy])]));
    return backpropagate(f(again), dy, [again, ...used]) as [OnnxValue, ...OnnxValue[]];
  });
}

/**
 * Returns the backward rules on the paths from the targets to the output, in forward order, stopping at each target.
 */
function rulesBetween(targets: readonly Tensor[], output: Tensor): BackwardRule[] {
  const onPath = new Map<BackwardRule, boolean>(targets.map((target) => [target.derivative, true]));
  const steps: BackwardRule[] = [];
  const visit = ({ derivative }: Tensor): boolean => {
    if (!onPath.has(derivative)) {
      onPath.set(derivative, derivative.inputs.map(visit).includes(true));
      if (onPath.get(derivative)) steps.push(derivative);
    }
    return onPath.get(derivative)!;
  };
  visit(output);
  return steps;
}
