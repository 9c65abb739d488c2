const MULTIPLIER = 0x2360ed051fc65da44385df649fccf645n;

/** A bit-exact port of numpy's `default_rng(seed)`, so that shuffles match `datasets.shuffle(seed)` in Python. */
export class Pcg64 {
  private state: bigint;
  private readonly increment: bigint;
  private spareHalf: number | undefined;

  /** A list of non-negative integers, such as `[seed, step, index]`, seeds an independent stream. */
  constructor(seed: number | readonly number[]) {
    const words = seedSequence([seed].flat().flatMap(littleEndianWords));
    const word64 = (i: number): bigint => BigInt(words[2 * i] ?? 0) | (BigInt(words[2 * i + 1] ?? 0) << 32n);
    this.increment = BigInt.asUintN(128, 2n * ((word64(2) << 64n) | word64(3)) + 1n);
    this.state = this.advance(this.increment + ((word64(0) << 64n) | word64(1)));
  }

  /** Returns a uniform random number in [0, 1). */
  random(): number {
    return Number(this.next64() >> 11n) / 2 ** 53;
  }

  /** Returns a uniform random integer from 0 to `max` inclusive. `max` must be below 2^32. */
  upTo(max: number): number {
    if (max === 0) return 0;
    const mask = 0xffffffff >>> Math.clz32(max);
    for (;;) {
      const draw = (this.next32() & mask) >>> 0;
      if (draw <= max) return draw;
    }
  }

  shuffle<T>(items: readonly T[]): T[] {
    const result = [...items];
    for (let i = result.length - 1; i > 0; i--) {
      const j = this.upTo(i);
      [result[i], result[j]] = [result[j] as T, result[i] as T];
    }
    return result;
  }

  permutation(length: number): number[] {
    return this.shuffle(Array.from({ length }, (_, i) => i));
  }

  next32(): number {
    const spare = this.spareHalf;
    this.spareHalf = undefined;
    if (spare !== undefined) return spare;
    const bits = this.next64();
    this.spareHalf = Number(bits >> 32n);
    return Number(BigInt.asUintN(32, bits));
  }

  private next64(): bigint {
    this.state = this.advance(this.state);
    const folded = BigInt.asUintN(64, this.state ^ (this.state >> 64n));
    const rotation = this.state >> 122n;
    return BigInt.asUintN(64, (folded >> rotation) | (folded << (64n - rotation)));
  }

  private advance(state: bigint): bigint {
    return BigInt.asUintN(128, state * MULTIPLIER + this.increment);
  }
}

function littleEndianWords(value: number): number[] {
  const high = Math.floor(value / 2 ** 32);
  return high > 0 ? [value >>> 0, high] : [value];
}

/** numpy's SeedSequence: mixes any number of 32-bit words into a pool of four, then draws eight. */
function seedSequence(entropy: readonly number[]): number[] {
  const hash = hasher(0x43b0d7e5, 0x931e8875);
  let pool = [0, 1, 2, 3].map((i) => hash(entropy[i] ?? 0));
  const stirIn = (word: number, skip = -1): void => {
    pool = pool.map((value, i) =>
      i === skip ? value : fold(Math.imul(0xca01f9dd, value) - Math.imul(0x4973f715, hash(word))),
    );
  };
  for (let source = 0; source < 4; source++) stirIn(pool[source] ?? 0, source);
  for (const word of entropy.slice(4)) stirIn(word);
  return [...pool, ...pool].map(hasher(0x8b51f9dd, 0x58f38ded));
}

function hasher(start: number, multiplier: number): (word: number) => number {
  let constant = start;
  return (word) => {
    const mixed = word ^ constant;
    constant = Math.imul(constant, multiplier);
    return fold(Math.imul(mixed, constant));
  };
}

function fold(value: number): number {
  return (value ^ (value >>> 16)) >>> 0;
}

/**
 * Fills `target` with uniform random numbers from -bound to bound. The numbers come from a xorshift generator that
 * PCG64 seeds, because PCG64's BigInt arithmetic is too slow for millions of draws.
 */
export function fillUniform(target: Float32Array, bound: number, seed: readonly number[]): Float32Array {
  let state = new Pcg64(seed).next32() | 1;
  for (let i = 0; i < target.length; i++) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    target[i] = (state / 2 ** 31) * bound;
  }
  return target;
}
