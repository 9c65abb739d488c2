import { type FloatArray, floats } from "../graph/tensor.ts";
import { MASKED } from "../layers/attention-mask.ts";
import type { ModelShape } from "../models/architecture.ts";

/** The keys or the values of one layer. A token's are [kvHeads, headWidth], at `start` in its cache row. */
interface Plane {
  readonly layer: number;
  readonly kvHeads: number;
  readonly headWidth: number;
  readonly start: number;
}

/** The layout of a cache row, which holds the keys and values of one token. */
interface CacheRowLayout {
  /** The keys and then the values of each attention layer that has its own. */
  readonly planes: readonly Plane[];
  readonly rowLength: number;
}

export function rowLayout({ attention }: ModelShape): CacheRowLayout {
  const planes: Plane[] = [];
  let rowLength = 0;
  for (const [layer, shape] of attention.entries()) {
    if (!shape || shape.keysFrom !== undefined) continue;
    const { kvHeads, headWidth } = shape;
    const size = kvHeads * headWidth;
    planes.push(...[rowLength, rowLength + size].map((start) => ({ layer, kvHeads, headWidth, start })));
    rowLength += 2 * size;
  }
  return { planes, rowLength };
}

/** Returns the index of the plane of keys that a layer attends to. Its values are in the next plane. */
export function keyPlaneOf(shape: ModelShape, layer: number): number {
  const owner = shape.attention[layer]!.keysFrom ?? layer;
  return rowLayout(shape).planes.findIndex((plane) => plane.layer === owner);
}

/** The cache grows by this many tokens, a balance between attending over unused capacity and copying often. */
const GROWTH = 32;

/**
 * The keys and values of the sequences being decoded, with one slot per sequence. The graph reads the cache in place
 * and returns only the new token's row.
 */
export class KvCache {
  /** The number of tokens in each slot. The slots in use are always the first ones. */
  readonly lengths: number[] = [];
  private readonly layout: CacheRowLayout;
  /** The floats of each plane, as [slots, kvHeads, capacity, headWidth]. */
  private readonly planes: Float32Array[];
  private slots = 0;
  private capacity = 0;

  constructor(shape: ModelShape) {
    this.layout = rowLayout(shape);
    this.planes = this.layout.planes.map(() => new Float32Array(0));
  }

  /** Opens a slot for each sequence, and fills it with the cache rows of that sequence's prompt. */
  open(pasts: readonly (readonly Float32Array[])[]): void {
    this.reserve(this.lengths.length + pasts.length, Math.max(...this.lengths, ...pasts.map(({ length }) => length)));
    for (const rows of pasts) this.write(this.lengths.push(0) - 1, rows);
  }

  append(slot: number, row: Float32Array): void {
    if (this.lengths[slot] === this.capacity) this.reserve(this.lengths.length, this.capacity);
    this.write(slot, [row]);
  }

  /** Frees a slot by moving the last slot into its place. */
  close(slot: number): void {
    const last = this.lengths.length - 1;
    for (const [index, { kvHeads, headWidth }] of slot < last ? this.layout.planes.entries() : []) {
      const size = kvHeads * this.capacity * headWidth;
      this.planes[index]!.copyWithin(slot * size, last * size, (last + 1) * size);
    }
    this.lengths[slot] = this.lengths[last]!;
    this.lengths.pop();
  }

  plane(index: number): FloatArray {
    const { kvHeads, headWidth } = this.layout.planes[index]!;
    const dims = [this.lengths.length, kvHeads, this.capacity, headWidth];
    return floats(this.planes[index]!.subarray(0, this.lengths.length * kvHeads * this.capacity * headWidth), dims);
  }

  /** Returns the attention mask [slots, 1, 1, capacity] for unused capacity and tokens outside the window. */
  mask(window: number): FloatArray {
    const mask = new Float32Array(this.lengths.length * this.capacity).fill(MASKED);
    this.lengths.forEach((length, slot) => {
      const start = slot * this.capacity;
      mask.fill(0, start + Math.max(0, length + 1 - window), start + length);
    });
    return floats(mask, [this.lengths.length, 1, 1, this.capacity]);
  }

  /** Adds rows to a slot that has room for them. It fills one head at a time, as scattered writes are far slower. */
  private write(slot: number, rows: readonly Float32Array[]): void {
    const position = this.lengths[slot]!;
    for (const [index, { kvHeads, headWidth, start }] of this.layout.planes.entries()) {
      const plane = this.planes[index]!;
      for (let head = 0; head < kvHeads; head++) {
        const from = start + head * headWidth;
        let to = ((slot * kvHeads + head) * this.capacity + position) * headWidth;
        for (const row of rows) {
          for (let i = 0; i < headWidth; i++) plane[to + i] = row[from + i]!;
          to += headWidth;
        }
      }
    }
    this.lengths[slot] = position + rows.length;
  }

  /**
   * Resizes the cache for `slots` sequences of over `length` tokens, shrinking it if it is more than twice too long.
   */
  private reserve(slots: number, length: number): void {
    const capacity = (Math.floor(length / GROWTH) + 1) * GROWTH;
    if (slots <= this.slots && capacity <= this.capacity && this.capacity <= 2 * capacity) return;
    for (const [index, old] of this.planes.entries()) {
      const { kvHeads, headWidth } = this.layout.planes[index]!;
      const plane = new Float32Array(slots * kvHeads * capacity * headWidth);
      for (let strip = 0; strip < this.lengths.length * kvHeads; strip++) {
        const start = strip * this.capacity * headWidth;
        const used = this.lengths[Math.floor(strip / kvHeads)]! * headWidth;
        plane.set(old.subarray(start, start + used), strip * capacity * headWidth);
      }
      this.planes[index] = plane;
    }
    this.slots = slots;
    this.capacity = capacity;
  }
}
