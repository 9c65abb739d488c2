import { fillUniform } from "../../../random.ts";

export const HASH_BITS = 1024;
export const HASH_WORDS = HASH_BITS / 32;

/** Three rounds of random signs and a Hadamard transform act like a random rotation, at a fraction of its cost. */
const ROUNDS = 3;

/** The chance that one bit differs between the hashes of two vectors with this cosine. */
export function bitDifference(cosine: number): number {
  return Math.acos(cosine) / Math.PI;
}

/**
 * Returns a seeded SimHash function (Charikar, 2002). Each bit says on which side of a random hyperplane a vector lies.
 */
export function simHasher(dimensions: number): (vector: Float32Array) => Int32Array {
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
