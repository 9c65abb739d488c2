import type { NdArray } from "../../../domain/analysis/nd-array.ts";
import { sizeOf } from "../graph/tensor.ts";
import type { HookAxes } from "./model-structure.ts";

/** The memory layout of a hook's activation for one text length. A "line" is one head's vector at one position. */
export class HookLayout {
  readonly dims: readonly number[];
  readonly size: number;
  readonly heads: number;
  readonly lineWidth: number;
  /** True for attention scores and patterns, whose shape is [head, query, key]. */
  readonly square: boolean;

  constructor(
    private readonly axes: HookAxes,
    readonly length: number,
  ) {
    this.dims = axes.map(({ size }) => size ?? length);
    this.size = sizeOf(this.dims);
    this.heads = axes.find(({ axis }) => axis === "head")?.size ?? 1;
    this.lineWidth = this.dims.at(-1)!;
    this.square = axes[0]!.axis === "head";
  }

  /** Returns the activation's shape inside the graph, for a batch of `texts` texts. */
  batchDims(texts: number): number[] {
    return this.square ? [texts, ...this.dims] : [texts * this.length, this.heads * this.lineWidth];
  }

  line(text: number, position: number, head: number): number {
    const within = this.square ? head * this.length + position : position * this.heads + head;
    return text * this.length * this.heads + within;
  }

  /** Returns the same hook's layout for a text of `length` tokens, without padding. */
  unpadded(length: number): HookLayout {
    return new HookLayout(this.axes, length);
  }

  /** Copies one text's activation out of a batch, without its padding. */
  take(batch: Float32Array, text: number, length: number): NdArray {
    const { dims, size } = this.unpadded(length);
    const data = new Float32Array(size);
    for (const [padded, own, count] of this.runs(text, length)) data.set(batch.subarray(padded, padded + count), own);
    return { data, dims };
  }

  put(batch: Float32Array, text: number, length: number, data: Float32Array): void {
    for (const [padded, own, count] of this.runs(text, length)) batch.set(data.subarray(own, own + count), padded);
  }

  private *runs(text: number, length: number): Iterable<[padded: number, own: number, count: number]> {
    if (!this.square) return yield [text * this.size, 0, (this.size / this.length) * length];
    for (let line = 0; line < this.heads * length; line++) {
      yield [this.line(text, line % length, Math.floor(line / length)) * this.lineWidth, line * length, length];
    }
  }
}
