/** What a backward pass differentiates: an adapter's matrices, or all of a model's weights. */
import { getOrCreate } from "../../../domain/collections.ts";
import { concat, gemm, reshape, sumRows } from "../graph/kernels.ts";
import { derivedInput, differentiable, type FloatArray, type OnnxValue, rowOf, type Tensor } from "../graph/tensor.ts";
import type { Architecture, ForwardPass, Projection } from "../models/architecture.ts";
import type { TrainedWeights } from "../resident-model.ts";
import { biasOf, type FullWeights, matrixOf } from "../weights/full-weights.ts";
import type { LoraLayers } from "../weights/lora.ts";

export interface TrainedParameters {
  /** Present if the model's own weights are the parameters. */
  readonly weights?: TrainedWeights;
  /** The parameters before the output layer. The list may grow while the pass is traced. */
  readonly inBlocks: readonly Tensor[];
  readonly inUnembed: readonly Tensor[];
  /** Turns the gradients of `inBlocks` and then `inUnembed` into a program's outputs. */
  outputs(gradients: readonly OnnxValue[]): readonly OnnxValue[];
  /** Adds the values of those outputs to a flat gradient. */
  accumulate(gradient: Float32Array, results: readonly FloatArray[]): void;
}

export function adapterParameters(architecture: Architecture, lora: LoraLayers): TrainedParameters {
  return {
    inBlocks: lora.tensorsOf(architecture.projections),
    inUnembed: lora.tensorsOf([architecture.unembed]),
    outputs(gradients) {
      // Nodes run roughly in creation order, so the gradients are flattened last block first. The other order would
      // keep every block's activations until the end.
      const flat = gradients.toReversed().map((gradient) => reshape(gradient, -1));
      return [concat(flat.reverse(), 0)];
    },
    accumulate: (gradient, [result]) => addAt(gradient, 0, result!.data),
  };
}

export function allWeights({ unembed, paddingToken }: Architecture, weights: FullWeights): TrainedParameters {
  const [inBlocks, inUnembed]: [Tensor[], Tensor[]] = [[], []];
  const adders = new Map<Tensor, (gradient: Float32Array, share: FloatArray) => void>();
  const lookups = new Map<string, Tensor>();
  const offsetOf = (name: string): number => weights.layout.tensors.get(name)!.offset;

  function parameter(list: Tensor[], name: string, dims: readonly number[]): Tensor {
    const tensor = weights.get(name, dims);
    if (!adders.has(tensor)) list.push(tensor);
    adders.set(tensor, (gradient, { data }) => addAt(gradient, offsetOf(name), data));
    return tensor;
  }

  function parametersOf(projection: Projection): Tensor[] {
    const list = projection === unembed ? inUnembed : inBlocks;
    const shapes = [matrixOf(projection), ...(projection.bias ? [biasOf(projection)] : [])];
    return shapes.map(([name, dims]) => parameter(list, name, dims));
  }

  const product: TrainedWeights["product"] = (x, projection) => {
    const [w, bias] = parametersOf(projection);
    const matrix = weights.matrix(projection);
    return differentiable(matrix.forward(x, bias, false), [x, w!, ...(bias ? [bias] : [])], (dy) => {
      const dw = projection.transposed ? gemm(x, dy, { transA: true }) : gemm(dy, x, { transA: true });
      return [matrix.backward(dy), dw, ...(bias ? [sumRows(dy)] : [])] as const;
    });
  };

  // Only the rows that were looked up are differentiated, and their gradients are added to the table's outside the graph.
  const lookup: ForwardPass["lookup"] = (name, count, width, index) =>
    getOrCreate(lookups, name, () => {
      let rows: number[] = [];
      const found = derivedInput(index, ({ data }) => {
        rows = Array.from(data, Number);
        return weights.rows(name, [count, width], rows);
      });
      inBlocks.push(found);
      adders.set(found, (gradient, share) => {
        for (const [i, row] of rows.entries()) {
          if (row !== paddingToken) addAt(gradient, offsetOf(name) + row * width, rowOf(share, i));
        }
      });
      return found;
    });

  parametersOf(unembed);
  return {
    weights: { weight: (name, ...dims) => parameter(inBlocks, name, dims), lookup, product },
    inBlocks,
    inUnembed,
    outputs: (gradients) => gradients,
    accumulate(gradient, results) {
      for (const [i, tensor] of [...inBlocks, ...inUnembed].entries()) adders.get(tensor)!(gradient, results[i]!);
    },
  };
}

function addAt(sum: Float32Array, offset: number, share: Float32Array): void {
  const target = sum.subarray(offset, offset + share.length);
  for (let i = 0; i < target.length; i++) target[i]! += share[i]!;
}
