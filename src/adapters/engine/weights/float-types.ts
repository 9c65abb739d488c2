/** The float types that weights are stored in, under their names in safetensors, and conversions between them. */

import type { WeightType } from "../../../domain/models/export.ts";

export const FLOAT_BYTES = { F32: 4, BF16: 2, F16: 2 } as const;
export type FloatType = keyof typeof FLOAT_BYTES;
export type HalfType = Exclude<FloatType, "F32">;
export const FLOAT_TYPES: Record<WeightType, FloatType> = { float32: "F32", bfloat16: "BF16", float16: "F16" };

export function isFloatType(dtype: string): dtype is FloatType {
  return Object.hasOwn(FLOAT_BYTES, dtype);
}

/** Converts 16-bit values to float32. `halves` may be the back half of `target`'s own memory. */
export function widenFloats(halves: Uint16Array, dtype: HalfType, target: Float32Array): void {
  const { length } = target;
  if (dtype === "BF16") {
    // A bfloat16 is the top half of a float32.
    const bits = new Int32Array(target.buffer, target.byteOffset, length);
    for (let i = 0; i < length; i++) bits[i] = halves[i]! << 16;
  } else {
    float16Table ??= Float32Array.from({ length: 2 ** 16 }, (_, bits) => float16Value(bits));
    const table = float16Table;
    for (let i = 0; i < length; i++) target[i] = table[halves[i]!]!;
  }
}

/** The value of every float16. It is made on first use, because most processes never need it. */
let float16Table: Float32Array | undefined;

/** A float16 has 1 bit of sign, 5 of exponent with a bias of 15, and 10 of fraction. */
function float16Value(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return exponent === 0 ? sign * fraction * 2 ** -14 : sign * (1 + fraction) * 2 ** (exponent - 15);
}

/** Converts float32 values to the bytes of `dtype`, rounding to nearest with ties to even, as PyTorch does. */
export function castFloats(values: Float32Array, dtype: FloatType): Uint8Array {
  if (dtype === "F32") return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  const bits = new Uint32Array(values.buffer, values.byteOffset, values.length);
  const halves = new Uint16Array(values.length);
  if (dtype === "BF16") for (let i = 0; i < bits.length; i++) halves[i] = bfloat16(bits[i]!);
  else for (let i = 0; i < bits.length; i++) halves[i] = float16(bits[i]!);
  return new Uint8Array(halves.buffer);
}

const INFINITY = 0x7f80_0000;

function bfloat16(bits: number): number {
  const magnitude = bits & 0x7fff_ffff;
  return ((bits >>> 16) & 0x8000) | (magnitude > INFINITY ? 0x7fc0 : dropBits(magnitude, 16));
}

function float16(bits: number): number {
  const [sign, magnitude] = [(bits >>> 16) & 0x8000, bits & 0x7fff_ffff];
  if (magnitude > INFINITY) return sign | 0x7e00;
  const exponent = (magnitude >>> 23) - 127 + 15;
  const fraction = magnitude & 0x7f_ffff;
  // A fraction that rounds up carries into the exponent, and from the largest exponent into infinity.
  if (exponent > 0) return sign | Math.min(dropBits((exponent << 23) | fraction, 13), 0x7c00);
  // Subnormal: the implied leading 1 is written out, and moves right as the exponent falls.
  return exponent < -10 ? sign : sign | dropBits(0x80_0000 | fraction, 14 - exponent);
}

function dropBits(value: number, count: number): number {
  return (value + (1 << (count - 1)) - 1 + ((value >>> count) & 1)) >>> count;
}
