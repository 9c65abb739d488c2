import { FEATURES, HASHES, NO_FEATURE, OWN_FEATURES } from "./features.ts";

const MAX_OWN_FEATURES = 30_000;

/** Counts features, up to 255 times each, to choose those that get weights. */
export class FeatureCounts {
  private readonly counts = new Uint8ClampedArray(HASHES);
  private readonly seen: number[] = [];
  private readonly own = new Set<number>();

  add(hashes: Int32Array): void {
    for (let at = 0; at < hashes.length; at++) {
      const hash = hashes[at] as number;
      if (hash === NO_FEATURE) continue;
      const count = this.counts[hash] as number;
      this.counts[hash] = count + 1;
      // A feature that occurs once gets no weight, so that training meets unknown words as prediction will.
      if (count !== 1) continue;
      this.seen.push(hash);
      if (at % FEATURES < OWN_FEATURES) this.own.add(hash);
    }
  }

  /** The most frequent features, with at most `limit` of each of the two sorts. */
  vocabulary(limit: number): Vocabulary {
    const frequent = (hashes: readonly number[], most: number): number[] => {
      const byCount = Array.from({ length: 256 }, (): number[] => []);
      for (const hash of hashes) byCount[255 - (this.counts[hash] as number)]?.push(hash);
      return ([] as number[]).concat(...byCount).slice(0, most);
    };
    const own = frequent([...this.own], Math.min(limit, MAX_OWN_FEATURES));
    const context = this.seen.filter((hash) => !this.own.has(hash));
    return new Vocabulary(Float32Array.from(own.concat(frequent(context, limit))), own.length);
  }
}

/** The features that have weights. The first `ownCount` describe a word alone. */
export class Vocabulary {
  private readonly indices = new Map<number, number>();

  constructor(
    readonly hashes: Float32Array,
    readonly ownCount: number,
  ) {
    for (const [index, hash] of hashes.entries()) this.indices.set(hash, index);
  }

  /** Replaces each hash by its feature's index, in place. */
  toIndices(hashes: Int32Array): Int32Array {
    for (let at = 0; at < hashes.length; at++) hashes[at] = this.indices.get(hashes[at] as number) ?? NO_FEATURE;
    return hashes;
  }
}
