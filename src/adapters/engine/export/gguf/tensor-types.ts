/** The types of ggml that weights are written in. */

import type { GgufWeightType } from "../../../../domain/models/export.ts";
import { castFloats, type HalfType, widenFloats } from "../../weights/float-types.ts";

export interface TensorType {
  /** The type's number in ggml, and the number of a file that is mostly of this type. */
  readonly id: number;
  readonly fileType: number;
  readonly bytesPerValue: number;
  /** The number of values must be a multiple of `BLOCK`, if the type has blocks. */
  encode(values: Float32Array): Uint8Array;
  decode(bytes: Uint8Array): Float32Array;
}

/** In Q8_0, this many values of a row share a float16 scale, and each is a signed byte. */
const BLOCK = 32;
const BLOCK_BYTES = 2 + BLOCK;

export const TENSOR_TYPES: Readonly<Record<GgufWeightType, TensorType>> = {
  float32: {
    id: 0,
    fileType: 0,
    bytesPerValue: 4,
    encode: (values) => castFloats(values, "F32"),
    decode: (bytes) => new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4),
  },
  float16: { id: 1, fileType: 1, ...halfType("F16") },
  bfloat16: { id: 30, fileType: 32, ...halfType("BF16") },
  q8_0: { id: 8, fileType: 7, bytesPerValue: BLOCK_BYTES / BLOCK, encode: quantize, decode: dequantize },
};

/** The type of a matrix whose rows have `columns` values. As in llama.cpp, rows that do not fill blocks get float16. */
export function matrixType(dtype: GgufWeightType, columns: number): TensorType {
  return TENSOR_TYPES[dtype === "q8_0" && columns % BLOCK !== 0 ? "float16" : dtype];
}

function halfType(type: HalfType): Omit<TensorType, "id" | "fileType"> {
  return {
    bytesPerValue: 2,
    encode: (values) => castFloats(values, type),
    decode: (bytes) => widened(new Uint16Array(bytes.buffer, bytes.byteOffset, bytes.length / 2), type),
  };
}

function widened(halves: Uint16Array, type: HalfType): Float32Array {
  const values = new Float32Array(halves.length);
  widenFloats(halves, type, values);
  return values;
}

/** Gives the same bytes as llama.cpp, which computes in float32 and rounds halves away from zero. */
function quantize(values: Float32Array): Uint8Array {
  const scales = new Float32Array(values.length / BLOCK);
  const codes = new Int8Array(scales.length * BLOCK_BYTES);
  for (let block = 0; block < scales.length; block++) {
    const [from, to] = [block * BLOCK, block * BLOCK_BYTES + 2];
    let largest = 0;
    for (let i = 0; i < BLOCK; i++) largest = Math.max(largest, Math.abs(values[from + i]!));
    scales[block] = largest / 127;
    const inverse = scales[block] ? Math.fround(1 / scales[block]!) : 0;
    for (let i = 0; i < BLOCK; i++) {
      const scaled = Math.fround(values[from + i]! * inverse);
      // An Int8Array truncates towards zero.
      codes[to + i] = scaled + (scaled < 0 ? -0.5 : 0.5);
    }
  }
  const halves = new Uint16Array(castFloats(scales, "F16").buffer);
  const words = new Uint16Array(codes.buffer);
  for (let block = 0; block < halves.length; block++) words[(block * BLOCK_BYTES) / 2] = halves[block]!;
  return new Uint8Array(codes.buffer);
}

function dequantize({ buffer, byteOffset, length }: Uint8Array): Float32Array {
  const [codes, words] = [new Int8Array(buffer, byteOffset, length), new Uint16Array(buffer, byteOffset, length / 2)];
  const halves = Uint16Array.from({ length: length / BLOCK_BYTES }, (_, block) => words[(block * BLOCK_BYTES) / 2]!);
  const scales = widened(halves, "F16");
  const values = new Float32Array(scales.length * BLOCK);
  for (let block = 0; block < scales.length; block++) {
    for (let i = 0; i < BLOCK; i++) values[block * BLOCK + i] = scales[block]! * codes[block * BLOCK_BYTES + 2 + i]!;
  }
  return values;
}
