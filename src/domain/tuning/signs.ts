/** The bits of an integer that a float32 holds exactly. */
export const SIGNS_PER_NUMBER = 24;

export function packedLength(width: number): number {
  return Math.ceil(width / SIGNS_PER_NUMBER);
}

/**
 * A bit for each number of the vectors, end to end, that is above its mean. The share of bits in which two texts differ
 * estimates the angle between their centred embeddings, in a tenth of the time. The bits are dealt to the integers in
 * turn, so that any few integers sample all the vectors.
 */
export function signsOf(vectors: readonly Float32Array[], mean: Float32Array): Int32Array {
  const signs = new Int32Array(packedLength(mean.length));
  let at = 0;
  for (const vector of vectors) {
    for (let i = 0; i < vector.length; i++, at++) {
      const bit = Number((vector[i] as number) > (mean[at] as number)) << (at / signs.length);
      signs[at % signs.length] = (signs[at % signs.length] as number) | bit;
    }
  }
  return signs;
}

/** How many bits differ between the integers `from` to `to` of `signs`, and the same integers of a row of `table`. */
export function differingSigns(signs: Int32Array, table: Int32Array, row: number, from = 0, to = signs.length): number {
  const start = Math.imul(row, signs.length);
  let count = 0;
  // Bits are summed in ever wider fields. Two integers share the later steps, since their fields cannot yet overflow.
  for (let i = from; i < to; i += 2) {
    const first = (signs[i] as number) ^ (table[(start + i) | 0] as number);
    const second = i + 1 < to ? (signs[i + 1] as number) ^ (table[(start + i + 1) | 0] as number) : 0;
    const a = (first - ((first >> 1) & 0x555555)) | 0;
    const b = (second - ((second >> 1) & 0x555555)) | 0;
    const fours = ((a & 0x333333) + ((a >> 2) & 0x333333) + (b & 0x333333) + ((b >> 2) & 0x333333)) | 0;
    count = (count + (Math.imul((fours & 0x0f0f0f) + ((fours >> 4) & 0x0f0f0f), 0x01010101) >> 24)) | 0;
  }
  return count;
}
