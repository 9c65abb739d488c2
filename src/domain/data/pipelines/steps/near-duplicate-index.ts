import { dot } from "../../../analysis/nd-array.ts";
import { fillUniform, Pcg64 } from "../../../random.ts";

const HASH_BITS = 1024;
const HASH_WORDS = HASH_BITS / 32;

/** Three rounds of random signs and a Hadamard transform act like a random rotation, at a fraction of its cost. */
const ROUNDS = 3;

/** The chance that one bit differs between the hashes of two vectors with this cosine. */
function bitDifference(cosine: number): number {
  return Math.acos(cosine) / Math.PI;
}

/** Returns a seeded SimHash (Charikar, 2002): each bit says on which side of a random hyperplane a vector lies. */
function simHasher(dimensions: number): (vector: Float32Array) => Int32Array {
  const size = Math.max(HASH_BITS, 2 ** Math.ceil(Math.log2(dimensions)));
  const signs = Array.from({ length: ROUNDS }, (_, round) =>
    fillUniform(new Float32Array(size), 1, [round]).map((value) => (value < 0 ? -1 : 1)),
  );
  const rotated = new Float64Array(size);
  return (vector) => {
    rotated.fill(0).set(vector);
    for (const sign of signs) {
      for (let i = 0; i < size; i++) rotated[i] = (rotated[i] as number) * (sign[i] as number);
      hadamard(rotated);
    }
    const hash = new Int32Array(HASH_WORDS);
    for (let bit = 0; bit < HASH_BITS; bit++) {
      hash[bit >> 5] = (hash[bit >> 5] as number) | (Number((rotated[bit] as number) > 0) << bit);
    }
    return hash;
  };
}

/** Applies the Walsh-Hadamard transform in place, without scaling. */
function hadamard(values: Float64Array): void {
  for (let half = 1; half < values.length; half *= 2) {
    for (let start = 0; start < values.length; start += 2 * half) {
      for (let i = start; i < start + half; i++) {
        const a = values[i] as number;
        const b = values[i + half] as number;
        values[i] = a + b;
        values[i + half] = a - b;
      }
    }
  }
}

/** The length of a leaf, which holds a count followed by the indices of its vectors. A full leaf is split. */
const LEAF_LENGTH = 32;
/** The number of trees is chosen to miss this fraction of the pairs at the threshold, at this leaf depth. */
const PLANNED = { missed: 0.08, depth: 16 };
const TREES = { least: 16, most: 256 };
/** The length of a hash's prefix in 32-bit words. Comparing prefixes is enough to rule out most candidates. */
const PREFIX_WORDS = 4;
/** Two vectors are not compared if their hashes differ by this many standard deviations more than expected. */
const MARGIN = 3.5;

export interface NearDuplicate {
  /** The position of the matching vector among the kept vectors, from 0. */
  readonly index: number;
  readonly cosine: number;
}

/**
 * An LSH forest (Bawa et al., 2005) of vectors of norm 1. A vector is compared with those in one leaf of each tree. A
 * full leaf splits, so the work for one vector hardly grows with their number, however closely they cluster. It may
 * miss a pair, but never reports one below the threshold. The same vectors in the same order give the same results.
 *
 * Everything is in flat arrays, because with objects most of the time goes to cache misses.
 */
export class NearDuplicateIndex {
  private readonly random = new Pcg64(0);
  private readonly trees: number;
  /** The most bits in which the hashes of near vectors may differ. */
  private readonly limits: { readonly prefix: number; readonly whole: number };
  /**
   * The nodes of all trees, with the roots first. A negative node is a leaf, at `~node` in `leaves`. Any other node is
   * `child * HASH_BITS + bit`: that bit of a hash chooses between the nodes `child` and `child + 1`.
   */
  private readonly nodes: number[];
  private readonly leaves = new IntList();
  private readonly hashes = new IntList();
  private readonly prefixes = new IntList();
  private readonly vectors: Float32Array[] = [];
  private hasher: ((vector: Float32Array) => Int32Array) | undefined;

  constructor(private readonly threshold: number) {
    const differs = bitDifference(threshold);
    const needed = Math.ceil(-Math.log(PLANNED.missed) / (1 - differs) ** PLANNED.depth);
    const limit = (bits: number): number =>
      Math.ceil(bits * differs + MARGIN * Math.sqrt(bits * differs * (1 - differs))) + 1;
    this.trees = Math.min(Math.max(needed, TREES.least), TREES.most);
    this.limits = { prefix: limit(32 * PREFIX_WORDS), whole: limit(HASH_BITS) };
    this.nodes = Array.from({ length: this.trees }, () => ~this.leaves.append(leafOf([])));
  }

  /** Returns the earliest kept vector found near `vector`. If there is none, adds `vector` to the index. */
  findOrKeep(vector: Float32Array): NearDuplicate | undefined {
    this.hasher ??= simHasher(vector.length);
    const hash = this.hasher(vector);
    const reached = this.leafNodes(hash);
    for (const index of this.candidates(reached, hash)) {
      const cosine = dot(vector, this.vectors[index] as Float32Array);
      if (cosine >= this.threshold) return { index, cosine };
    }
    const index = this.vectors.push(vector) - 1;
    this.hashes.append(hash);
    this.prefixes.append(hash.subarray(0, PREFIX_WORDS));
    // A zero vector is similar to nothing, so it is not added to the trees.
    if (vector.some((value) => value !== 0)) for (const node of reached) this.addTo(node, index);
    return undefined;
  }

  /** Returns a hash's leaf node in each tree. The trees are descended together to overlap their memory reads. */
  private leafNodes(hash: Int32Array): number[] {
    const reached: number[] = [];
    for (let tree = 0; tree < this.trees; tree++) reached.push(tree);
    for (let moved = true; moved; ) {
      moved = false;
      for (let tree = 0; tree < reached.length; tree++) {
        const node = this.nodes[reached[tree] as number] as number;
        if (node < 0) continue;
        reached[tree] = Math.floor(node / HASH_BITS) + bitOf(hash, 0, node % HASH_BITS);
        moved = true;
      }
    }
    return reached;
  }

  /** Returns the indices of the vectors in the given leaves whose hashes are close to `hash`, earliest first. */
  private candidates(reached: readonly number[], hash: Int32Array): number[] {
    const [leaves, prefixes, hashes] = [this.leaves.values, this.prefixes.values, this.hashes.values];
    const starts = reached.map((node) => ~(this.nodes[node] as number));
    const ends = starts.map((start) => start + (leaves[start] as number));
    const likely = new Set<number>();
    for (let tree = 0; tree < starts.length; tree++) {
      for (let at = (starts[tree] as number) + 1, end = ends[tree] as number; at <= end; at++) {
        const index = leaves[at] as number;
        if (differingBits(hash, prefixes, index, PREFIX_WORDS) <= this.limits.prefix) likely.add(index);
      }
    }
    return [...likely]
      .filter((index) => differingBits(hash, hashes, index, HASH_WORDS) <= this.limits.whole)
      .sort((a, b) => a - b);
  }

  private addTo(node: number, index: number): void {
    const leaves = this.leaves.values;
    const start = ~(this.nodes[node] as number);
    const count = (leaves[start] as number) + 1;
    leaves[start] = count;
    leaves[start + count] = index;
    if (count < LEAF_LENGTH - 1) return;

    const members = [...leaves.subarray(start + 1, start + LEAF_LENGTH)];
    const bit = this.splittingBit(members);
    if (bit === undefined) {
      // All the leaf's vectors have the same hash, so it cannot be split, and only the newest half is kept.
      leaves.set(leafOf(members.slice(LEAF_LENGTH / 2)), start);
      return;
    }
    const side = (value: number): Int32Array =>
      leafOf(members.filter((member) => bitOf(this.hashes.values, member, bit) === value));
    leaves.set(side(0), start);
    this.nodes[node] = this.nodes.length * HASH_BITS + bit;
    this.nodes.push(~start, ~this.leaves.append(side(1)));
  }

  /** Picks a random bit that puts at least a quarter of a leaf's vectors on each side, or else the most even bit. */
  private splittingBit(members: readonly number[]): number | undefined {
    const first = this.random.upTo(HASH_BITS - 1);
    let best: { bit?: number; smaller: number } = { smaller: 0 };
    for (let tried = 0; tried < HASH_BITS && best.smaller < members.length / 4; tried++) {
      const bit = (first + tried) % HASH_BITS;
      const ones = members.reduce((count, member) => count + bitOf(this.hashes.values, member, bit), 0);
      const smaller = Math.min(ones, members.length - ones);
      if (smaller > best.smaller) best = { bit, smaller };
    }
    return best.bit;
  }
}

class IntList {
  values = new Int32Array(0);
  private length = 0;

  /** Appends numbers and returns the offset at which they start. It may replace `values` with a larger array. */
  append(more: Int32Array): number {
    const start = this.length;
    this.length += more.length;
    if (this.length > this.values.length) {
      const larger = new Int32Array(2 * this.length);
      larger.set(this.values);
      this.values = larger;
    }
    this.values.set(more, start);
    return start;
  }
}

function leafOf(members: readonly number[]): Int32Array {
  const leaf = new Int32Array(LEAF_LENGTH);
  leaf[0] = members.length;
  leaf.set(members, 1);
  return leaf;
}

function bitOf(hashes: Int32Array, index: number, bit: number): number {
  return ((hashes[index * HASH_WORDS + (bit >> 5)] as number) >>> bit) & 1;
}

/** Counts the bits that differ between the first `words` words of `hash` and the stored hash at `index`. */
function differingBits(hash: Int32Array, stored: Int32Array, index: number, words: number): number {
  let count = 0;
  for (let word = 0; word < words; word++) {
    const different = (hash[word] as number) ^ (stored[index * words + word] as number);
    const pairs = (different - ((different >>> 1) & 0x55555555)) | 0;
    const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
    count += Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
  }
  return count;
}
