import { TensorProto_DataType as DataType } from "onnx-buf";
import { concat, plus } from "../graph/kernels.ts";
import { ints, type NumericArray, type OnnxValue, onnx, weight } from "../graph/tensor.ts";
import type { HalfType } from "./float-types.ts";
import { backwardInParts, type FrozenMatrix, floatMatrix, rowRanges } from "./frozen-matrix.ts";

/** The weights widened at once for a few rows. That many stay in the processor's cache until they are multiplied. */
const CACHED_WEIGHTS = 2 ** 20;

/**
 * A weight that stays in 16 bits. Each product widens it to float32 a part at a time, so the arithmetic is float32's.
 * ONNX Runtime's binding has no bfloat16 tensors, so the bits are fed as integers.
 */
export function halfMatrix({ data, dims }: NumericArray<Uint16Array>, type: HalfType): FrozenMatrix {
  const columns = dims[1]!;
  const partsOf = (size?: number) =>
    rowRanges(dims, size).map(([start, end]) => ({
      rows: end - start,
      bits: weight({ data: data.subarray(start * columns, end * columns), dims: [end - start, columns] }),
    }));
  const [small, large] = [partsOf(CACHED_WEIGHTS), partsOf()];

  const to = type === "BF16" ? DataType.BFLOAT16 : DataType.FLOAT16;
  const widthOf = (x: OnnxValue): OnnxValue => onnx("Shape", [x], { start: 1 });
  // The shape is taken from the other operand only so that a part is not widened before that operand exists.
  const widened = (bits: OnnxValue, shape: OnnxValue): OnnxValue =>
    onnx("Cast", [onnx("BitCast", [onnx("Reshape", [bits, shape])], { to })], { to: DataType.FLOAT });

  return {
    forward(x, bias, fewRows) {
      const shape = concat([ints(-1), widthOf(x)], 0);
      const products = (fewRows ? small : large).map(({ bits }) =>
        floatMatrix(widened(bits, shape)).forward(x, undefined, fewRows),
      );
      return bias ? plus(concat(products, 1), bias) : concat(products, 1);
    },
    backward: (dy) =>
      backwardInParts(dy, large, ({ bits }, share) => widened(bits, concat([widthOf(share), ints(-1)], 0))),
  };
}
