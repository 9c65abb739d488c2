import type { Matrix } from "./nd-array.ts";

export type ActivationAxis = "position" | "head" | "query" | "key" | "channel";

/** A model's sizes, and the hooks at which its activations can be read or edited. */
export interface ModelStructure {
  readonly layers: number;
  readonly width: number;
  readonly heads: number;
  readonly vocabulary: number;
  readonly contextLength: number;
  /** True if the model's norms subtract the mean, as LayerNorm does and RMSNorm does not. */
  readonly centres: boolean;
  /** If set, the model turns each logit x into logitCap * tanh(x / logitCap). */
  readonly logitCap?: number;
  /** The axes of each hook, in forward order. An axis has no `size` if the text's length determines it. */
  readonly hooks: Readonly<Record<string, readonly { readonly axis: ActivationAxis; readonly size?: number }[]>>;
}

/** The hook of the final norm's output, where the gradient of a logit is seeded. */
export const FINAL_NORM = "ln_final.hook_normalized";

/** The hook, in each block of some models, of what that layer's own embedding adds to the residual stream. */
export const PER_LAYER_OUTPUT = "hook_per_layer_out";

export function blockHook(layer: number, name: string): string {
  return `blocks.${layer}.${name}`;
}

/** Returns the hook names of the residual stream after each layer. */
export function layerOutputs({ layers }: Pick<ModelStructure, "layers">): string[] {
  return Array.from({ length: layers }, (_, layer) => blockHook(layer, "hook_resid_post"));
}

/** The update that a LoRA adapter adds to a weight: scale * B A. */
export interface LowRankUpdate {
  /** LoRA's A matrix, [rank, inputs]. */
  readonly a: Matrix;
  /** LoRA's B matrix, [outputs, rank]. */
  readonly b: Matrix;
  readonly scale: number;
}

export interface AdaptedModule {
  /** The module's name in transformers, such as `model.layers.0.mlp.up_proj`. */
  readonly name: string;
  /** The Frobenius norm of the module's frozen weight. */
  readonly frozenNorm: number;
  readonly update: LowRankUpdate;
}
