/**
 * A graph has no builder object: each value refers to the values that it was computed from. Nodes that no output
 * depends on are never compiled, so unused nodes cost nothing.
 */

export type Dtype = "float32" | "int32" | "int64" | "int8" | "uint8" | "uint16";

/** An array of numbers in memory, in row-major order. */
export interface NumericArray<Data = Float32Array | Int32Array | BigInt64Array | Int8Array | Uint8Array | Uint16Array> {
  readonly data: Data;
  readonly dims: readonly number[];
}

export type FloatArray = NumericArray<Float32Array>;

/** The body of a loop, which computes `results` from `parameters` and may use values from outside the loop. */
export interface LoopBody {
  readonly parameters: readonly OnnxValue[];
  readonly results: readonly OnnxValue[];
}

/** An operator's attribute. ONNX separates integers from floats, so a plain number is an integer. */
export type OnnxAttribute = number | string | readonly number[] | { readonly float: number } | LoopBody;

/** A graph node. Ids increase in creation order, so sorting by id gives a topological order. */
export type OnnxNode =
  | { readonly id: number; readonly kind: "input"; readonly dtype: Dtype; readonly derived?: Derivation }
  | { readonly id: number; readonly kind: "constant"; readonly array: NumericArray }
  | { readonly id: number; readonly kind: "weight"; readonly array: NumericArray; readonly compiledIn: boolean }
  | OperatorNode;

/** How the runtime computes an input, outside the graph, from the array that another input is fed. */
export interface Derivation {
  readonly from: OnnxNode;
  compute(array: NumericArray): FloatArray;
}

let nextId = 0;

export interface OperatorNode {
  readonly id: number;
  readonly kind: "operation";
  /** The ONNX operator's name. ONNX Runtime's contrib operators are written `com.microsoft.Name`. */
  readonly type: string;
  readonly inputs: readonly OnnxValue[];
  readonly attributes: Readonly<Record<string, OnnxAttribute>>;
  readonly outputCount: number;
  /** The type of the outputs, which is float32 unless `typed` has said otherwise. */
  readonly dtype?: Dtype;
}

/** One output of a graph node. It has no backward rule, so `differentiable` must wrap it to make a `Tensor`. */
export interface OnnxValue {
  readonly node: OnnxNode;
  readonly index: number;
}

/** A graph value that gradients can flow through. */
export interface Tensor extends OnnxValue {
  readonly derivative: BackwardRule;
}

export interface BackwardRule {
  readonly inputs: readonly Tensor[];
  /** Computes the gradient of each input from the gradient of each output. */
  readonly backward: (gradients: readonly Tensor[]) => readonly OnnxValue[];
  readonly outputs: readonly Tensor[];
}

type MapTuple<T extends readonly unknown[], U> = { readonly [K in keyof T]: U };

/** Gives `value` its backward rule, which must return one gradient for each input. */
export function differentiable<const Inputs extends readonly Tensor[]>(
  value: OnnxValue,
  inputs: Inputs,
  backward: (gradient: Tensor) => MapTuple<Inputs, OnnxValue>,
): Tensor {
  return jointlyDifferentiable([value], inputs, ([gradient]) => backward(gradient!))[0]!;
}

/** Like `differentiable`, for several values that share one backward rule. */
export function jointlyDifferentiable<const Inputs extends readonly Tensor[]>(
  values: readonly OnnxValue[],
  inputs: Inputs,
  backward: (gradients: readonly Tensor[]) => MapTuple<Inputs, OnnxValue>,
): Tensor[] {
  const outputs: Tensor[] = [];
  const derivative: BackwardRule = { inputs, backward, outputs };
  outputs.push(...values.map(({ node, index }) => ({ node, index, derivative })));
  return outputs;
}

export function stopGradient(value: OnnxValue): Tensor {
  return differentiable(value, [], () => []);
}

/** Creates a graph input, which is fed on every run and may have any shape. */
export function input(dtype: Dtype = "float32"): Tensor {
  return stopGradient({ node: { id: nextId++, kind: "input", dtype }, index: 0 });
}

/** Creates an input that feeds itself, by applying `compute` to the array that the input `from` is fed. */
export function derivedInput(from: OnnxValue, compute: Derivation["compute"]): Tensor {
  const derived = { from: from.node, compute };
  return stopGradient({ node: { id: nextId++, kind: "input", dtype: "float32", derived }, index: 0 });
}

/** Creates a frozen weight that graphs share. `compiledIn` embeds a copy, for kernels that prepack their weights. */
export function weight(array: NumericArray, { compiledIn = false } = {}): Tensor {
  return stopGradient({ node: { id: nextId++, kind: "weight", array, compiledIn }, index: 0 });
}

export function scalar(value: number): OnnxValue {
  return constant(`float ${value}`, () => floats([value], []));
}

/** A constant shape, list of axes or list of sizes. */
export function ints(...values: number[]): OnnxValue {
  return constant(`ints ${values}`, () => indices(values));
}

/** Constants are cached, because a deep model uses the same few thousands of times. */
const constants = new Map<string, OnnxNode>();

function constant(key: string, array: () => NumericArray): OnnxValue {
  if (!constants.has(key)) constants.set(key, { id: nextId++, kind: "constant", array: array() });
  return { node: constants.get(key)!, index: 0 };
}

/** Declares the type of a computed value that is to be a graph's output. */
export function typed({ node, index }: OnnxValue, dtype: Dtype): OnnxValue {
  return { node: node.kind === "operation" ? { ...node, dtype } : node, index };
}

/** Returns the type of a graph input or output. */
export function dtypeOf({ node }: OnnxValue): Dtype {
  if ("array" in node) return dtypeOfArray(node.array);
  return node.dtype ?? "float32";
}

export function onnx(
  type: string,
  inputs: readonly OnnxValue[],
  attributes: OperatorNode["attributes"] = {},
): OnnxValue {
  return onnxOutputs(1, type, inputs, attributes)[0]!;
}

export function onnxOutputs(
  outputCount: number,
  type: string,
  inputs: readonly OnnxValue[],
  attributes: OperatorNode["attributes"] = {},
): OnnxValue[] {
  const node: OperatorNode = { id: nextId++, kind: "operation", type, inputs, attributes, outputCount };
  return Array.from({ length: outputCount }, (_, index) => ({ node, index }));
}

export function floats(values: ArrayLike<number>, dims: readonly number[] = [values.length]): FloatArray {
  return { data: values instanceof Float32Array ? values : Float32Array.from(values), dims };
}

export function indices(values: ArrayLike<number>, dims: readonly number[] = [values.length]): NumericArray {
  const data = new BigInt64Array(values.length);
  for (let i = 0; i < data.length; i++) data[i] = BigInt(values[i]!);
  return { data, dims };
}

/** Creates 32-bit indices, for indices that the graph reshapes. WebGPU cannot reshape 64-bit integers. */
export function indices32(values: ArrayLike<number>, dims: readonly number[] = [values.length]): NumericArray {
  return { data: Int32Array.from(values), dims };
}

export function dtypeOfArray({ data }: NumericArray): Dtype {
  if (data instanceof Float32Array) return "float32";
  if (data instanceof Int32Array) return "int32";
  if (data instanceof Int8Array) return "int8";
  if (data instanceof Uint16Array) return "uint16";
  return data instanceof Uint8Array ? "uint8" : "int64";
}

export function sizeOf(dims: readonly number[]): number {
  return dims.reduce((product, size) => product * size, 1);
}

export function rowOf({ data, dims }: FloatArray, row: number): Float32Array {
  return data.subarray(row * dims[1]!, (row + 1) * dims[1]!);
}
