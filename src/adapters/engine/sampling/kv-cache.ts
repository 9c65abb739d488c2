import { type FloatArray, floats } from "../graph/tensor.ts";
import { MASKED } from "../layers/attention-mask.ts";
import type { ModelShape } from "../models/architecture.ts";

/**
 * The layout of a cache row, which holds the floats that later tokens need from one token: keys and values as [planes,
 * kvHeads, headWidth], then the input of each convolution as [convLayers, width].
 */
interface CacheRowLayout {
  /** The number of key and value arrays, which is two for each attention layer. */
  readonly planes: number;
  readonly kvLength: number;
  readonly convLength: number;
  readonly rowLength: number;
}

export function rowLayout({ layers, convLayers, kvHeads, headWidth, width }: ModelShape): CacheRowLayout {
  const planes = 2 * (layers - convLayers);
  const [kvLength, convLength] = [planes * kvHeads * headWidth, convLayers * width];
  return { planes, kvLength, convLength, rowLength: kvLength + convLength };
}

/** Returns the floats that a sequence of this length takes in the cache. Convolutions keep only a few tokens. */
export function slotLength(shape: ModelShape, tokens: number): number {
  const { kvLength, convLength } = rowLayout(shape);
  return tokens * kvLength + shape.convReach * convLength;
}

/** The cache grows by this many tokens, a balance between attending over unused capacity and copying often. */
const GROWTH = 32;

/**
 * The keys and values of the sequences being decoded, with one slot per sequence. The graph reads the cache in place
 * and returns only the new token's row. For convolutions, a slot keeps the inputs of its last few tokens.
 */
export class KvCache {
  /** The number of tokens in each slot. The slots in use are always the first ones. */
  readonly lengths: number[] = [];
  /** A key array and a value array for each attention layer, each [slots, kvHeads, capacity, headWidth]. */
  private planes: Float32Array[];
  /** The convolution inputs of each slot's last few tokens, newest first. */
  private readonly recent: Float32Array[][] = [];
  private slots = 0;
  private capacity = 0;

  constructor(private readonly shape: ModelShape) {
    this.planes = Array.from({ length: rowLayout(shape).planes }, () => new Float32Array(0));
  }

  /** Opens a slot for each sequence, and fills it with the cache rows of that sequence's prompt. */
  open(pasts: readonly (readonly Float32Array[])[]): void {
    this.reserve(this.lengths.length + pasts.length, Math.max(...this.lengths, ...pasts.map(({ length }) => length)));
    for (const rows of pasts) {
      const slot = this.lengths.push(0) - 1;
      this.recent.push([]);
      for (const row of rows) this.append(slot, row);
    }
  }

  append(slot: number, row: Float32Array): void {
    const { kvHeads, headWidth, convReach } = this.shape;
    const position = this.lengths[slot]!;
    if (position === this.capacity) this.reserve(this.slots, position);
    let from = 0;
    for (const plane of this.planes) {
      for (let head = 0; head < kvHeads; head++) {
        const start = ((slot * kvHeads + head) * this.capacity + position) * headWidth;
        for (let i = 0; i < headWidth; i++) plane[start + i] = row[from++]!;
      }
    }
    this.lengths[slot] = position + 1;
    if (convReach > 0) this.recent[slot] = [row.subarray(from), ...this.recent[slot]!].slice(0, convReach);
  }

  /** Frees a slot by moving the last slot into its place. */
  close(slot: number): void {
    const last = this.lengths.length - 1;
    const size = this.shape.kvHeads * this.capacity * this.shape.headWidth;
    for (const plane of this.planes) plane.copyWithin(slot * size, last * size, (last + 1) * size);
    this.lengths[slot] = this.lengths[last]!;
    this.lengths.pop();
    this.recent[slot] = this.recent[last]!;
    this.recent.pop();
  }

  plane(index: number): FloatArray {
    const { kvHeads, headWidth } = this.shape;
    const dims = [this.lengths.length, kvHeads, this.capacity, headWidth];
    return floats(this.planes[index]!.subarray(0, this.lengths.length * kvHeads * this.capacity * headWidth), dims);
  }

  /** Returns convolution inputs [slots, convLayers * width] from `age` tokens before each slot's last, or zeros. */
  convInputs(age: number): FloatArray {
    const { convLength } = rowLayout(this.shape);
    const data = new Float32Array(this.recent.length * convLength);
    for (const [slot, rows] of this.recent.entries()) data.set(rows[age] ?? [], slot * convLength);
    return floats(data, [this.recent.length, convLength]);
  }

  /** Returns the attention mask [slots, 1, 1, capacity] for unused capacity and tokens outside the window. */
  mask(): FloatArray {
    const mask = new Float32Array(this.lengths.length * this.capacity).fill(MASKED);
    this.lengths.forEach((length, slot) => {
      const start = slot * this.capacity;
      mask.fill(0, start + Math.max(0, length + 1 - this.shape.window), start + length);
    });
    return floats(mask, [this.lengths.length, 1, 1, this.capacity]);
  }

  /**
   * Resizes the cache for `slots` sequences of over `length` tokens, shrinking it if it is more than twice too long.
   */
  private reserve(slots: number, length: number): void {
    const capacity = (Math.floor(length / GROWTH) + 1) * GROWTH;
    if (slots <= this.slots && capacity <= this.capacity && this.capacity <= 2 * capacity) return;
    const { kvHeads, headWidth } = this.shape;
    this.planes = this.planes.map((old) => {
      const plane = new Float32Array(slots * kvHeads * capacity * headWidth);
      for (let strip = 0; strip < this.lengths.length * kvHeads; strip++) {
        const start = strip * this.capacity * headWidth;
        const used = this.lengths[Math.floor(strip / kvHeads)]! * headWidth;
        plane.set(old.subarray(start, start + used), strip * capacity * headWidth);
      }
      return plane;
    });
    this.slots = slots;
    this.capacity = capacity;
  }
}
