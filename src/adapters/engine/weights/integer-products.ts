/**
 * Matrix products in 8-bit integers, with one scale for each token and one for each output. That lets the processor
 * sum whole rows as integers, which is two to three times as fast as float32.
 *
 * A few of a model's activations are far larger than the rest, and would use up their row's range. So both operands
 * are first rotated by a Hadamard matrix, which spreads such values out and leaves the product unchanged.
 */
import { getOrCreate } from "../../../domain/collections.ts";
import { fillUniform } from "../../../domain/random.ts";
import { plus, reshape, times, transpose } from "../graph/kernels.ts";
import type { CompiledGraph, OnnxRuntime } from "../graph/runtime.ts";
import {
  type FloatArray,
  floats,
  input,
  ints,
  type NumericArray,
  type OnnxValue,
  onnx,
  scalar,
  typed,
  weight,
} from "../graph/tensor.ts";
import type { FrozenMatrix } from "./frozen-matrix.ts";

/** The number of inputs that are rotated together. More would be slower, and hardly more exact. */
const BLOCKS = { forward: 64, backward: 16 };
type Direction = keyof typeof BLOCKS;

const LARGEST_CODE = 127;
const ZERO_POINT = 128;
/** Keeps a row of zeros from having a scale of zero. */
const TINY = 1e-30;

/** A weight as the right operand of a product, with codes [inputs, outputs] and a scale for each output. */
interface RoundedWeight {
  readonly codes: NumericArray<Int8Array>;
  readonly scales: FloatArray;
  readonly operands: readonly [codes: OnnxValue, scales: OnnxValue];
}

/** A weight [out, in], and its rounded copies for the directions that the graph uses. They are empty until rounded. */
interface PendingWeight {
  readonly load: (target: Float32Array) => FloatArray;
  readonly copies: Map<Direction, RoundedWeight>;
}

/** The integer products of one graph. Call `roundWeights` after building the graph, and before compiling it. */
export class IntegerProducts {
  private readonly pending: PendingWeight[] = [];

  /** Without VNNI, x86 adds each pair of neighbouring products in 16 bits, which two large weights would overflow. */
  private constructor(
    private readonly runtime: OnnxRuntime,
    private readonly addsPairsIn16Bits: boolean,
  ) {}

  static async open(runtime: OnnxRuntime): Promise<IntegerProducts> {
    const [x, size] = [input(), 64];
    const codes = { data: new Int8Array(size * size).fill(LARGEST_CODE), dims: [size, size] };
    const rounded = onnx("QuantizeLinear", [x, scalar(1), ZERO]);
    const graph = await runtime.compile([integerProduct(rounded, compiledIn(codes), scalar(1))]);
    const [product] = await graph.run([[x, floats(codes.data, codes.dims)]]);
    await graph.release();
    return new IntegerProducts(
      runtime,
      product!.data.some((value) => value !== size * LARGEST_CODE ** 2),
    );
  }

  /** Returns the products of a weight [out, in], which `load` is asked for only in `roundWeights`. */
  matrix(load: PendingWeight["load"], out: number, width: number): FrozenMatrix {
    const copies: PendingWeight["copies"] = new Map();
    this.pending.push({ load, copies });
    const product = (x: OnnxValue, direction: Direction, inputs: number, outputs: number): OnnxValue => {
      const { operands } = getOrCreate(copies, direction, (): RoundedWeight => {
        const codes = { data: new Int8Array(inputs * outputs), dims: [inputs, outputs] };
        const scales = floats(new Float32Array(outputs));
        return { codes, scales, operands: [compiledIn(codes), compiledIn(scales)] };
      });
      const rotated = rotateRows(x, inputs, direction);
      const tokenScales = rowScales(rotated);
      return times(integerProduct(roundRows(rotated, tokenScales, ZERO), ...operands), reshape(tokenScales, -1, 1));
    };
    return {
      forward: (x, bias) => plus(product(x, "forward", width, out), ...(bias ? [bias] : [])),
      backward: (dy) => product(dy, "backward", out, width),
    };
  }

  async roundWeights(): Promise<void> {
    const w = input();
    const programs = new Map<string, Promise<CompiledGraph>>();
    // The weights are read into one buffer in turn, because new memory takes longer to fill.
    let buffer = new Float32Array();
    for (const { load, copies } of this.pending.splice(0)) {
      let values: FloatArray | undefined;
      for (const [direction, { codes, scales }] of copies) {
        const program = await getOrCreate(programs, `${direction} ${codes.dims[0]}`, () => {
          // Rounding is far faster with a scale for each row than for each column, so it is done on the transpose.
          const rotated = rotateRows(direction === "forward" ? w : transpose(w, 1, 0), codes.dims[0]!, direction);
          const found = this.addsPairsIn16Bits ? scalesForPairs(rotated, codes.dims[0]!) : rowScales(rotated);
          return this.runtime.compile([typed(transpose(roundRows(rotated, found, SIGNED_ZERO), 1, 0), "int8"), found]);
        });
        if (buffer.length < codes.data.length) buffer = new Float32Array(codes.data.length);
        values ??= load(buffer.subarray(0, codes.data.length));
        const [foundCodes, foundScales] = await program.run([[w, values]]);
        codes.data.set(foundCodes!.data);
        scales.data.set(foundScales!.data);
      }
      copies.clear();
    }
    for (const program of programs.values()) await (await program).release();
  }
}

const compiledIn = (array: NumericArray): OnnxValue => weight(array, { compiledIn: true });
const ZERO = compiledIn({ data: Uint8Array.of(ZERO_POINT), dims: [] });
const SIGNED_ZERO = compiledIn({ data: Int8Array.of(0), dims: [] });

function integerProduct(rounded: OnnxValue, codes: OnnxValue, scales: OnnxValue): OnnxValue {
  return onnx("com.microsoft.MatMulIntegerToFloat", [rounded, codes, scalar(1), scales, ZERO]);
}

/** Returns the scales that bring each row's largest magnitude to the largest code. */
function rowScales(x: OnnxValue): OnnxValue {
  return times(plus(onnx("ReduceMax", [onnx("Abs", [x]), ints(1)], { keepdims: 0 }), TINY), 1 / LARGEST_CODE);
}

/** Returns scales under which the sum of each pair of neighbours is within the largest code too. That costs 0.4 bits. */
function scalesForPairs(x: OnnxValue, width: number): OnnxValue {
  const everyOther = (start: number): OnnxValue =>
    onnx("Slice", [x, ints(start), ints(start + width - 1), ints(1), ints(2)]);
  return onnx("Max", [rowScales(x), rowScales(plus(everyOther(0), everyOther(1)))]);
}

/** Rounds a matrix to integers of the type of `zero`. */
function roundRows(x: OnnxValue, scales: OnnxValue, zero: OnnxValue): OnnxValue {
  return onnx("QuantizeLinear", [x, scales, onnx("Expand", [zero, onnx("Shape", [scales])])], { axis: 0 });
}

function rotateRows(x: OnnxValue, width: number, direction: Direction): OnnxValue {
  // `n & -n` is the largest power of two that divides n.
  const block = Math.min(BLOCKS[direction], width & -width);
  return reshape(onnx("MatMul", [reshape(x, -1, block), rotation(block)]), -1, width);
}

const rotations = new Map<number, OnnxValue>();

/** Returns a Hadamard matrix with random signs on its rows, which keep it from gathering a mean into one large value. */
function rotation(size: number): OnnxValue {
  return getOrCreate(rotations, size, () => {
    const signs = fillUniform(new Float32Array(size), 1, [0]).map(Math.sign);
    const cells = new Float32Array(size * size).map((_, cell) => {
      const row = Math.floor(cell / size);
      const sharedBits = (row & (cell % size)).toString(2).replaceAll("0", "").length;
      return (signs[row]! * (-1) ** sharedBits) / Math.sqrt(size);
    });
    return compiledIn(floats(cells, [size, size]));
  });
}
