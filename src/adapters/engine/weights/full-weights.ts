import { dot } from "../../../domain/analysis/nd-array.ts";
import { getOrCreate } from "../../../domain/collections.ts";
import { gemm } from "../graph/kernels.ts";
import { type FloatArray, floats, input, rowOf, sizeOf, type Tensor, weight } from "../graph/tensor.ts";
import { PositionEncodingInputs } from "../layers/positions.ts";
import {
  type Architecture,
  type ForwardPass,
  outputWidth,
  type Projection,
  runBlocks,
} from "../models/architecture.ts";
import type { BaseWeights } from "./base-weights.ts";
import { type FrozenMatrix, floatMatrix } from "./frozen-matrix.ts";

/** What a forward pass and an inspector need of a model's weights. */
export type ModelWeights = Pick<BaseWeights, "get" | "rows" | "matrix" | "bias" | "norms">;

/** Where each of a model's weights lies in one flat array, under its name and shape in transformers. */
export interface WeightLayout {
  readonly tensors: ReadonlyMap<string, { readonly dims: readonly number[]; readonly offset: number }>;
  /** The tensors that are never trained. */
  readonly buffers: ReadonlySet<string>;
  readonly size: number;
}

/** Finds a model's weights by tracing its definition. A projection's modules are adjacent, so they form one matrix. */
export function weightLayout(architecture: Architecture): WeightLayout {
  const tensors = new Map<string, { dims: readonly number[]; offset: number }>();
  const buffers = new Set<string>();
  let size = 0;
  const any = input();
  const place = (name: string, ...dims: number[]): Tensor => {
    if (tensors.has(name)) return any;
    tensors.set(name, { dims, offset: size });
    size += sizeOf(dims);
    return any;
  };
  const project: ForwardPass["project"] = (_x, { modules, inputWidth, transposed, tiedTo, bias }) => {
    for (const { name, width } of modules) {
      place(tiedTo ?? `${name}.weight`, ...(transposed ? [inputWidth, width] : [width, inputWidth]));
    }
    return modules.map(({ name, width }) => (bias ? place(`${name}.bias`, width) : any));
  };
  const pass: ForwardPass = {
    tokens: any,
    positions: new PositionEncodingInputs(),
    weight: place,
    buffer(name, ...dims) {
      buffers.add(name);
      return place(name, ...dims);
    },
    lookup: (name, rows, width) => place(name, rows, width),
    project,
    mergeHeads: (z, projection) => project(z, projection)[0]!,
    norm: () => any,
    attend: () => any,
    earlier: () => Array(architecture.shape.convReach).fill(any),
    deltaRule: () => any,
    hook: () => any,
  };
  project(architecture.finalNorm(pass, runBlocks(architecture, pass)), architecture.unembed);
  return { tensors, buffers, size };
}

/**
 * All of a model's weights in one float32 array, for full fine-tuning and its checkpoints. Graphs on the CPU read the
 * array on every run, so an optimizer can change it in place.
 */
export class FullWeights implements ModelWeights {
  readonly values: Float32Array;
  private readonly tensors = new Map<string, Tensor>();

  constructor(readonly layout: WeightLayout) {
    this.values = new Float32Array(layout.size);
  }

  /** Returns a weight's part of `flat`, which is the weights or an array with their layout, such as the gradient. */
  view(name: string, flat = this.values): FloatArray {
    const { dims, offset } = this.layout.tensors.get(name)!;
    return floats(flat.subarray(offset, offset + sizeOf(dims)), dims);
  }

  copyFrom(base: BaseWeights): void {
    for (const [name, { dims }] of this.layout.tensors) base.read(name, dims, this.view(name).data);
  }

  /** Returns the weight `name`. Larger `dims` than its own take in the weights that follow it. */
  get(name: string, dims: readonly number[]): Tensor {
    const { offset } = this.layout.tensors.get(name)!;
    return getOrCreate(this.tensors, name, () =>
      weight(floats(this.values.subarray(offset, offset + sizeOf(dims)), dims)),
    );
  }

  rows(name: string, [, width]: readonly [number, number], rows: readonly number[]): FloatArray {
    const [table, data] = [this.view(name), new Float32Array(rows.length * width)];
    for (const [i, row] of rows.entries()) data.set(rowOf(table, row), i * width);
    return floats(data, [rows.length, width]);
  }

  matrix(projection: Projection): FrozenMatrix {
    const w = this.get(...matrixOf(projection));
    if (!projection.transposed) return floatMatrix(w);
    return { forward: (x, bias) => gemm(x, w, {}, bias), backward: (dy) => gemm(dy, w, { transB: true }) };
  }

  bias(projection: Projection): Tensor | undefined {
    return projection.bias ? this.get(...biasOf(projection)) : undefined;
  }

  norms({ modules, tiedTo }: Projection): number[] {
    return modules.map(({ name }) => {
      const { data } = this.view(tiedTo ?? `${name}.weight`);
      return Math.sqrt(dot(data, data));
    });
  }
}

/** The name of the first weight in a projection's matrix, and the whole matrix's shape. */
export function matrixOf(projection: Projection): [name: string, dims: number[]] {
  const dims = [outputWidth(projection), projection.inputWidth];
  return [projection.tiedTo ?? `${projection.modules[0]!.name}.weight`, projection.transposed ? dims.reverse() : dims];
}

export function biasOf(projection: Projection): [name: string, dims: number[]] {
  return [`${projection.modules[0]!.name}.bias`, [outputWidth(projection)]];
}
