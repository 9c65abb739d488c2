import { setImmediate as yieldToRequests } from "node:timers/promises";
import type { ModelFile } from "../../../domain/models/export.ts";
import { safetensorsHeader, type TensorLayout } from "../weights/safetensors.ts";

/** A tensor whose bytes are computed on demand, in pieces that take a few milliseconds each. */
export interface LazyTensor extends TensorLayout {
  pieces(): Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

export function tensorFile(name: string, tensors: readonly LazyTensor[]): ModelFile {
  const header = safetensorsHeader(tensors);
  async function* bytes(): AsyncGenerator<Uint8Array> {
    yield header;
    for (const tensor of tensors) {
      for await (const piece of tensor.pieces()) {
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
