import { gatherRows, plus, reshape, splitAxis, zerosLike } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { scan } from "../graph/scan.ts";
import { differentiable, floats, indices, input, ints, type OnnxValue, onnx, type Tensor } from "../graph/tensor.ts";
import type { TokenForest } from "./attention-mask.ts";
import { type DeltaInputs, type DeltaShape, deltaChunk, stateLength } from "./delta-rule.ts";
import { chunkForest, stateSlots } from "./forest-chunks.ts";

/** The most tokens in a chunk. Longer chunks keep fewer states for the backward pass, but solve larger systems. */
export const CHUNK_ROWS = 64;

/** For a pass that continues sequences from known states, and returns the states of some of its tokens. */
export interface Continuation {
  /** The row in `known` of a cached token's state. */
  stateOf(token: number): number;
  readonly wanted: readonly number[];
}

/**
 * The gated delta rule over a forest of packed tokens, one chunk at a time. The loop carries a small table of the states
 * that later chunks start from. The backward pass keeps one state for each chunk, and recomputes the rest.
 */
export class ChunkedDeltaRule {
  private readonly chunks = [
    input("int64"), // the tokens, [chunks, CHUNK_ROWS]
    input("int64"), // how many there are, and the slots to read and write, [chunks, 3]
    input(), // ancestors, [chunks, CHUNK_ROWS, CHUNK_ROWS]
    input(), // the exit, [chunks, CHUNK_ROWS, 1]
  ] as const;
  private readonly tableShape = input("int64");
  /** Each token's row among the padded rows of all chunks. */
  private readonly places = input("int64");
  private readonly knownRows = input("int64"); // [chunks, 1]
  private readonly wantedChunks = input("int64");

  constructor(private readonly shape: DeltaShape) {}

  *feed(forest: TokenForest, continuation?: Continuation): GraphInputs {
    const { parents, cached } = forest;
    const chunks = chunkForest(forest, CHUNK_ROWS, continuation?.wanted);
    const { reads, writes, count } = stateSlots(chunks);
    const tokens = new Int32Array(chunks.length * CHUNK_ROWS);
    const ancestors = new Float32Array(tokens.length * CHUNK_ROWS);
    const exits = new Float32Array(tokens.length);
    const places = new Int32Array(parents.length - cached);
    chunks.forEach(({ entry, rows, exit }, chunk) => {
      rows.forEach((row, i) => {
        const place = chunk * CHUNK_ROWS + i;
        places[row - cached] = place;
        tokens[place] = row - cached;
        exits[place] = Number(row === exit);
        if (parents[row] === entry) return;
        const parent = places[parents[row]! - cached]!;
        ancestors.copyWithin(place * CHUNK_ROWS, parent * CHUNK_ROWS, (parent + 1) * CHUNK_ROWS);
        ancestors[place * CHUNK_ROWS + (parent % CHUNK_ROWS)] = 1;
      });
    });
    const numbers = chunks.flatMap(({ rows }, i) => [rows.length, reads[i]!, writes[i]!]);
    yield [this.chunks[0], indices(tokens, [chunks.length, CHUNK_ROWS])];
    yield [this.chunks[1], indices(numbers, [chunks.length, 3])];
    yield [this.chunks[2], floats(ancestors, [chunks.length, CHUNK_ROWS, CHUNK_ROWS])];
    yield [this.chunks[3], floats(exits, [chunks.length, CHUNK_ROWS, 1])];
    yield [this.tableShape, indices([count, stateLength(this.shape)])];
    yield [this.places, indices(places)];
    if (!continuation) return;
    const known = chunks.map(({ entry }) => (entry >= 0 && entry < cached ? continuation.stateOf(entry) : 0));
    yield [this.knownRows, indices(known, [chunks.length, 1])];
    yield [
      this.wantedChunks,
      indices(continuation.wanted.map((row) => Math.floor(places[row - cached]! / CHUNK_ROWS))),
    ];
  }

  /** Returns z [tokens, heads * valueWidth], for a forest with no cached tokens. */
  apply(inputs: DeltaInputs<Tensor>): Tensor {
    const { keyHeads, heads, keyWidth, valueWidth } = this.shape;
    const { stacked } = scan(this.chunks, [this.emptyTable()], (slices, [table]) => {
      const chunk = this.open(inputs, slices);
      const entry = gatherRows(table, chunk.read);
      const { z, next } = chunk.from(entry);
      return { state: [withRow(table, chunk.write, next)], stacked: [chunk.padded(z), entry] };
    });

    return differentiable(this.byToken(stacked[0]!, heads * valueWidth), inputs, (dz) => {
      // The table now holds each state's gradient, summed over the chunks that start from it.
      const backward = scan(
        [stacked[1]!, ...this.chunks],
        [this.emptyTable()],
        ([entry, ...slices], [table]) => {
          const chunk = this.open(inputs, slices);
          const [dInputs, dEntry] = chunk.from(entry).backward(chunk.rowsOf(dz), gatherRows(table, chunk.write));
          const cleared = withRow(table, chunk.write, zerosLike(dEntry));
          const summed = withRow(cleared, chunk.read, plus(gatherRows(cleared, chunk.read), dEntry));
          return { state: [summed], stacked: [chunk.padded(dInputs)] };
        },
        { reverse: true },
      );
      const widths = [keyHeads * keyWidth, keyHeads * keyWidth, heads * valueWidth, heads, heads];
      const total = widths.reduce((sum, width) => sum + width);
      const [dq, dk, dv, dg, dBeta] = splitAxis(this.byToken(backward.stacked[0]!, total), widths, 1);
      return [dq!, dk!, dv!, dg!, dBeta!];
    });
  }

  /** Returns z and the wanted states, for a `Continuation`. `known` is [states, stateLength], and its first row is 0. */
  resume(inputs: DeltaInputs, known: OnnxValue): [z: OnnxValue, wanted: OnnxValue] {
    const { stacked } = scan([this.knownRows, ...this.chunks], [this.emptyTable()], ([row, ...slices], [table]) => {
      const chunk = this.open(inputs, slices);
      // One of the two is zero. The known states stay out of the table, which is copied for every chunk.
      const { z, next } = chunk.from(plus(gatherRows(table, chunk.read), gatherRows(known, row)));
      return { state: [withRow(table, chunk.write, next)], stacked: [chunk.padded(z), next] };
    });
    const z = this.byToken(stacked[0]!, this.shape.heads * this.shape.valueWidth);
    return [z, reshape(gatherRows(stacked[1]!, this.wantedChunks), 0, -1)];
  }

  /** Reads one chunk's description inside the loop. A short chunk is computed at its own length. */
  private open(inputs: DeltaInputs, [tokens, numbers, ancestors, exit]: readonly OnnxValue[]) {
    const [count, read, write] = splitAxis(numbers!, [1, 1, 1], 0) as [OnnxValue, OnnxValue, OnnxValue];
    const cut = (x: OnnxValue, axis: number): OnnxValue => onnx("Slice", [x, ints(0), count, ints(axis)]);
    const index = cut(tokens!, 0);
    const rowsOf = (x: OnnxValue): OnnxValue => gatherRows(x, index);
    const [q, k, v, g, beta] = inputs.map(rowsOf);
    const padding = onnx("Concat", [ints(0, 0), onnx("Sub", [ints(CHUNK_ROWS), count]), ints(0)], { axis: 0 });
    return {
      read,
      write,
      rowsOf,
      from: (entry: OnnxValue) =>
        deltaChunk(this.shape, [q!, k!, v!, g!, beta!], entry, cut(cut(ancestors!, 0), 1), cut(exit!, 0)),
      padded: (x: OnnxValue): OnnxValue => onnx("Pad", [x, padding]),
    };
  }

  private emptyTable(): OnnxValue {
    return onnx("ConstantOfShape", [this.tableShape]);
  }

  private byToken(byChunk: OnnxValue, width: number): OnnxValue {
    return gatherRows(reshape(byChunk, -1, width), this.places);
  }
}

function withRow(table: OnnxValue, row: OnnxValue, values: OnnxValue): OnnxValue {
  return onnx("ScatterND", [table, reshape(row, 1, 1), values]);
}
