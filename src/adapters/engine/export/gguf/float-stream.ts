/** Tensors whose float32 values are read, changed and written a piece at a time. */

import { yieldToRequests } from "../../../../domain/event-loop.ts";
import { sizeOf } from "../../graph/tensor.ts";
import { PIECE } from "../merge-tensor.ts";
import { cannotExport } from "../parse-adapter.ts";
import type { LazyTensor } from "../tensor-file.ts";

export interface FloatStream {
  readonly dims: readonly number[];
  /** Yields the values in order, in pieces of any length. */
  pieces(): Iterable<Float32Array> | AsyncIterable<Float32Array>;
}

export function streamOf({ name, dtype, dims, pieces }: LazyTensor): FloatStream {
  if (dtype !== "F32") throw cannotExport(`the base model's ${name} is quantized, as ${dtype}`);
  return {
    dims,
    async *pieces() {
      for await (const bytes of pieces()) {
        yield new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
        await yieldToRequests();
      }
    },
  };
}

/** Yields the values in new arrays of `size`, of which the last may be shorter. */
export async function* inGroupsOf(size: number, stream: FloatStream): AsyncGenerator<Float32Array> {
  let left = sizeOf(stream.dims);
  let [group, filled] = [new Float32Array(Math.min(size, left)), 0];
  for await (const piece of stream.pieces()) {
    for (let at = 0; at < piece.length; ) {
      const part = piece.subarray(at, at + group.length - filled);
      if (part.length === 0) throw new Error(`A tensor of [${stream.dims}] has too many values.`);
      group.set(part, filled);
      [at, filled] = [at + part.length, filled + part.length];
      if (filled < group.length) continue;
      left -= filled;
      yield group;
      [group, filled] = [new Float32Array(Math.min(size, left)), 0];
    }
  }
}

export function mapped(stream: FloatStream, change: (value: number) => number): FloatStream {
  return {
    dims: stream.dims,
    async *pieces() {
      for await (const piece of stream.pieces()) yield piece.map(change);
    },
  };
}

/** Cuts the values into units of `unit` values, and puts each run of `order.length` units into that order. */
export function reordered(stream: FloatStream, order: readonly number[], unit: number): FloatStream {
  if (order.every((from, to) => from === to)) return stream;
  return {
    dims: stream.dims,
    async *pieces() {
      for await (const run of inGroupsOf(order.length * unit, stream)) {
        for (const from of order) yield run.subarray(from * unit, (from + 1) * unit);
      }
    },
  };
}

/** Transposes a matrix, which it holds in memory. */
export function transposedMatrix(stream: FloatStream): FloatStream {
  const [rows, columns] = stream.dims as [number, number];
  return {
    dims: [columns, rows],
    async *pieces() {
      for await (const matrix of inGroupsOf(rows * columns, stream)) {
        for (let column = 0; column < columns; column++) {
          const values = new Float32Array(rows);
          for (let row = 0; row < rows; row++) values[row] = matrix[row * columns + column]!;
          yield values;
        }
      }
    },
  };
}

/** The first or the second half of a matrix's rows. */
export function halfOfRows(stream: FloatStream, half: 0 | 1): FloatStream {
  const [rows, columns] = stream.dims as [number, number];
  const size = (rows / 2) * columns;
  return {
    dims: [rows / 2, columns],
    async *pieces() {
      let start = half * size;
      for await (const piece of inGroupsOf(PIECE, stream)) {
        yield piece.subarray(Math.max(0, start), start + size);
        start -= piece.length;
        if (start + size <= 0) return;
      }
    },
  };
}
