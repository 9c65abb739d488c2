import { getOrCreate } from "../../../domain/collections.ts";
import { reshape, times } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, indices, input, type OnnxValue, onnx, type Tensor } from "../graph/tensor.ts";

/** A rotary embedding. Layers that are given the same object share its tables. */
export interface Rotary {
  /** Radians per position for each pair of channels. A head's channels after these pairs are not rotated. */
  readonly frequencies: readonly number[];
  /** What the rotated channels are multiplied by at a position. The default is 1. */
  readonly magnitude?: (position: number) => number;
}

/** The graph inputs for token positions: the position index, and the angles of rotary embeddings. */
export class PositionEncodingInputs {
  readonly index = input("int64");
  private readonly row = input("int64");
  private readonly tables = new Map<Rotary, { cos: Tensor; sin: Tensor; negatedSin: OnnxValue }>();

  /** Applies a rotary embedding to x [tokens, heads * headWidth]. The gradient is the opposite rotation. */
  rotate(x: Tensor, rotary: Rotary, heads: number): Tensor {
    const { cos, sin, negatedSin } = getOrCreate(this.tables, rotary, () => {
      const sin = input();
      return { cos: input(), sin, negatedSin: times(sin, -1) };
    });
    const attributes = { num_heads: heads, rotary_embedding_dim: 2 * rotary.frequencies.length };
    const turn = (value: OnnxValue, sine: OnnxValue): OnnxValue => {
      const operands = [reshape(value, 0, 1, -1), this.row, cos, sine];
      return reshape(onnx("com.microsoft.RotaryEmbedding", operands, attributes), 0, -1);
    };
    return differentiable(turn(x, sin), [x], (dy) => [turn(dy, negatedSin)]);
  }

  /** The cos and sin tables have one row per token, so their size does not depend on the context length. */
  *feed(positions: readonly number[]): GraphInputs {
    yield [this.index, indices(positions)];
    yield [this.row, indices([...positions.keys()], [positions.length, 1])];
    for (const [{ frequencies, magnitude }, tables] of this.tables) {
      const dims = [positions.length, frequencies.length];
      const table = (): Float32Array => new Float32Array(positions.length * frequencies.length);
      const [cos, sin] = [table(), table()];
      let cell = 0;
      for (const position of positions) {
        const length = magnitude?.(position) ?? 1;
        for (const frequency of frequencies) {
          // The angles are rounded to float32 as in transformers, because models are trained with that rounding.
          const angle = Math.fround(position * frequency);
          cos[cell] = length * Math.cos(angle);
          sin[cell++] = length * Math.sin(angle);
        }
      }
      yield [tables.cos, floats(cos, dims)];
      yield [tables.sin, floats(sin, dims)];
    }
  }
}
