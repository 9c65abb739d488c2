import type { AdamParams } from "../../../ports/trainer.ts";
import type { AdapterLayout } from "../weights/lora.ts";

export interface AdamState {
  /** The step count of each module's adapter, so that one unfrozen late starts its own bias correction. */
  readonly steps: Map<string, number>;
  /** Adam's moments: the running means of the gradient and of its square. */
  readonly mean: Float32Array;
  readonly square: Float32Array;
}

export function freshAdamState(size: number): AdamState {
  return { steps: new Map(), mean: new Float32Array(size), square: new Float32Array(size) };
}

/**
 * Applies PyTorch's `clip_grad_norm_` and `AdamW.step` in place to the unfrozen adapters. Returns the gradient norm
 * before clipping, and changes nothing if that norm is not finite.
 */
export function adamStep(
  values: Float32Array,
  gradient: Float32Array,
  layout: AdapterLayout,
  { steps, mean, square }: AdamState,
  params: AdamParams,
): number {
  const { beta1, beta2, eps, weightDecay, gradClipNorm } = params;
  const groups = params.groups ?? [{ adapters: [...layout.keys()], learningRate: params.learningRate }];
  const unfrozen = groups.flatMap(({ adapters, learningRate }) =>
    adapters.map((name) => {
      const spans = layout.get(name);
      if (!spans) throw new Error(`There is no adapter on ${name}.`);
      return { name, spans, learningRate };
    }),
  );

  let sumOfSquares = 0;
  for (const [start, end] of unfrozen.flatMap(({ spans }) => spans)) {
    for (let i = start; i < end; i++) sumOfSquares += gradient[i]! * gradient[i]!;
  }
  const norm = Math.sqrt(sumOfSquares);
  if (!Number.isFinite(norm)) return norm;
  const clip = gradClipNorm > 0 ? Math.min(1, gradClipNorm / (norm + 1e-6)) : 1;

  for (const { name, spans, learningRate } of unfrozen) {
    const step = (steps.get(name) ?? 0) + 1;
    steps.set(name, step);
    const stepSize = learningRate / (1 - beta1 ** step);
    const squareCorrection = 1 / (1 - beta2 ** step);
    const decay = 1 - learningRate * weightDecay;
    for (const [start, end] of spans) {
      for (let i = start; i < end; i++) {
        const g = gradient[i]! * clip;
        const m = beta1 * mean[i]! + (1 - beta1) * g;
        const v = beta2 * square[i]! + (1 - beta2) * g * g;
        mean[i] = m;
        square[i] = v;
        values[i] = values[i]! * decay - (m === 0 ? 0 : (stepSize * m) / (Math.sqrt(v * squareCorrection) + eps));
      }
    }
  }
  return norm;
}
