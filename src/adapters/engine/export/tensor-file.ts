import { setImmediate as yieldToRequests } from "node:timers/promises";
import type { ModelFile } from "../../../domain/models/export.ts";
import { type FloatType, safetensorsHeader, type TensorLayout } from "../weights/safetensors.ts";

/** A tensor whose bytes are computed on demand, in pieces that take a few milliseconds each. */
export interface LazyTensor extends TensorLayout {
  pieces(): Iterable<Uint8Array>;
}

export function tensorFile(name: string, tensors: readonly LazyTensor[]): ModelFile {
  const header = safetensorsHeader(tensors);
  async function* bytes(): AsyncGenerator<Uint8Array> {
    yield header;
    for (const tensor of tensors) {
      for (const piece of tensor.pieces()) {
        yield piece;
        await yieldToRequests();
      }
    }
  }
  return { name, size: header.length + totalSize(tensors), bytes: bytes() };
}

export function totalSize(tensors: readonly TensorLayout[]): number {
  return tensors.reduce((sum, { size }) => sum + size, 0);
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
