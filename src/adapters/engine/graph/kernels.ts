/** Short names for ONNX operators. They have no derivatives, and are what backward rules are written with. */
import { ints, type OnnxValue, onnx, onnxOutputs, scalar } from "./tensor.ts";

type KernelOperand = OnnxValue | number;

const elementwise =
  (type: string) =>
  (...operands: KernelOperand[]): OnnxValue =>
    operands.map((x) => (typeof x === "number" ? scalar(x) : x)).reduce((a: OnnxValue, b) => onnx(type, [a, b]));

export const plus = elementwise("Add");
export const minus = elementwise("Sub");
export const times = elementwise("Mul");

export const zerosLike = (x: OnnxValue): OnnxValue => times(x, 0);

/** Reshapes to a constant shape, in which -1 is inferred and 0 keeps that axis's size. */
export const reshape = (x: OnnxValue, ...shape: number[]): OnnxValue => onnx("Reshape", [x, ints(...shape)]);
export const transpose = (x: OnnxValue, ...perm: number[]): OnnxValue => onnx("Transpose", [x], { perm });
export const gatherRows = (x: OnnxValue, index: OnnxValue): OnnxValue => onnx("Gather", [x, index], { axis: 0 });

/** Returns x with each of `rows` added to the row that `index` gives. An index may repeat. */
export function addToRows(x: OnnxValue, index: OnnxValue, rows: OnnxValue): OnnxValue {
  // ScatterND would avoid expanding the index, but it has a data race when a row repeats.
  const cells = onnx("Expand", [onnx("Unsqueeze", [index, ints(1)]), onnx("Shape", [rows])]);
  return onnx("ScatterElements", [x, cells, rows], { axis: 0, reduction: "add" });
}

export const sumLast = (x: OnnxValue): OnnxValue => onnx("ReduceSum", [x, ints(-1)]);
/** Sums over every axis but the last, which gives the gradient of a vector that was broadcast over them. */
export const sumRows = (x: OnnxValue): OnnxValue =>
  onnx("ReduceSum", [onnx("Flatten", [x], { axis: -1 }), ints(0)], { keepdims: 0 });
export const maxLast = (x: OnnxValue): OnnxValue => onnx("ReduceMax", [x, ints(-1)]);
export const meanLast = (x: OnnxValue): OnnxValue => onnx("ReduceMean", [x, ints(-1)]);
export const softmax = (x: OnnxValue): OnnxValue => onnx("Softmax", [x], { axis: -1 });
export const logSoftmax = (x: OnnxValue): OnnxValue => onnx("LogSoftmax", [x], { axis: -1 });

export const concat = (parts: readonly OnnxValue[], axis: number): OnnxValue =>
  parts.length === 1 ? parts[0]! : onnx("Concat", parts, { axis });

export const splitAxis = (x: OnnxValue, sizes: readonly number[], axis: number): OnnxValue[] =>
  sizes.length === 1 ? [x] : onnxOutputs(sizes.length, "Split", [x, ints(...sizes)], { axis });

export interface MatmulOptions {
  readonly transA?: boolean;
  readonly transB?: boolean;
  readonly scale?: number;
}

function productAttributes({ transA = false, transB = false, scale = 1 }: MatmulOptions) {
  return { transA: Number(transA), transB: Number(transB), alpha: { float: scale } };
}

/** Computes scale * a @ b + addend for matrices. */
export function gemm(a: OnnxValue, b: OnnxValue, product: MatmulOptions = {}, addend?: OnnxValue): OnnxValue {
  return onnx("Gemm", addend ? [a, b, addend] : [a, b], productAttributes(product));
}

/** Computes scale * a @ b over the last two axes, batched over the others. */
export function matmul(a: OnnxValue, b: OnnxValue, product: MatmulOptions = {}): OnnxValue {
  return onnx("com.microsoft.FusedMatMul", [a, b], productAttributes(product));
}
