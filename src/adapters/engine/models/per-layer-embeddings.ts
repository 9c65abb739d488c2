import { add, scaled, split } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";
import { geglu } from "../layers/activations.ts";
import { headNorm } from "../layers/norms.ts";
import { type ForwardPass, hooksOf, type Projection, type SharedActivations } from "./architecture.ts";

interface PerLayerEmbeddings {
  readonly projections: readonly Projection[];
  /** Puts each layer's embedding into `shared`, given the tokens' ordinary embeddings. */
  embed(pass: ForwardPass, embeddings: Tensor, shared: SharedActivations): void;
  /** Returns what a layer's embedding adds to the residual stream `x`, which gates it. */
  output(pass: ForwardPass, x: Tensor, layer: number, shared: SharedActivations): Tensor;
}

/** Gemma 4's small models give a token one more narrow embedding for each layer, which is added after its MLP. */
export function perLayerEmbeddings(
  root: string,
  { width, layers, epsilon }: { width: number; layers: number; epsilon: number },
  table: { vocabulary: number; width: number },
): PerLayerEmbeddings {
  const linear = (name: string, inputWidth: number, width: number): Projection => ({
    role: "embedding",
    inputWidth,
    modules: [{ name: `${root}.${name}`, width }],
  });
  const toAllLayers = linear("per_layer_model_projection", width, layers * table.width);
  const blocks = Array.from({ length: layers }, (_, layer) => ({
    gate: linear(`layers.${layer}.per_layer_input_gate`, width, table.width),
    out: linear(`layers.${layer}.per_layer_projection`, table.width, width),
  }));

  return {
    projections: [toAllLayers, ...blocks.flatMap(({ gate, out }) => [gate, out])],

    embed(pass, embeddings, shared) {
      const name = `${root}.embed_tokens_per_layer.weight`;
      const stored = scaled(pass.lookup(name, table.vocabulary, layers * table.width, pass.tokens), table.width ** 0.5);
      const projected = scaled(pass.project(embeddings, toAllLayers)[0]!, width ** -0.5);
      const gain = pass.weight(`${root}.per_layer_projection_norm.weight`, table.width);
      const all = scaled(add(headNorm(projected, gain, epsilon, layers), stored), Math.SQRT1_2);
      for (const [layer, own] of split(all, Array(layers).fill(table.width)).entries()) {
        shared.set(`embeddings.${layer}`, own);
      }
    },

    output(pass, x, layer, shared) {
      const [gate] = pass.project(x, blocks[layer]!.gate);
      const [mixed] = pass.project(geglu(gate!, shared.get(`embeddings.${layer}`)!), blocks[layer]!.out);
      const gain = pass.weight(`${root}.layers.${layer}.post_per_layer_input_norm.weight`, width);
      return hooksOf(pass, layer)(
        "hook_per_layer_out",
        pass.norm(`blocks.${layer}.ln3_post`, mixed!, { gain, epsilon }),
      );
    },
  };
}
