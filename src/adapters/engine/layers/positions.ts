import { reshape, times } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, indices, input, type OnnxValue, onnx, type Tensor } from "../graph/tensor.ts";

/** The graph inputs for token positions: the position index, and the angles of rotary embeddings. */
export class PositionEncodingInputs {
  readonly index = input("int64");
  private readonly row = input("int64");
  private readonly cos = input();
  private readonly sin = input();
  private readonly negatedSin = times(this.sin, -1);

  /** Takes one rotary frequency per pair of head channels, or none for a model without rotary embeddings. */
  constructor(private readonly frequencies: readonly number[]) {}

  /** Applies rotary embeddings to x [tokens, heads * headWidth]. The gradient is the opposite rotation. */
  rotate(x: Tensor): Tensor {
    const turn = (value: OnnxValue, sin: OnnxValue): OnnxValue =>
      reshape(onnx("com.microsoft.RotaryEmbedding", [reshape(value, 0, 1, -1), this.row, this.cos, sin]), 0, -1);
    return differentiable(turn(x, this.sin), [x], (dy) => [turn(dy, this.negatedSin)]);
  }

  /** The cos and sin tables have one row per token, so their size does not depend on the context length. */
  feed(positions: readonly number[]): GraphInputs {
    // The angles are rounded to float32 as in transformers, because models are trained with that rounding.
    const angles = floats(positions.flatMap((position) => this.frequencies.map((frequency) => position * frequency)));
    const dims = [positions.length, this.frequencies.length];
    return [
      [this.index, indices(positions)],
      [this.row, indices([...positions.keys()], [positions.length, 1])],
      [this.cos, floats(angles.data.map(Math.cos), dims)],
      [this.sin, floats(angles.data.map(Math.sin), dims)],
    ];
  }
}
