import { dot, type NdArray, sliceOf, vectorOf, zeros } from "../../analysis/nd-array.ts";
import type { FitTimer } from "../fit-timer.ts";
import type { EmbeddedText } from "../predictor.ts";

export type VectorTensors = {
  /** The mean of the rows' embeddings, end to end. */
  readonly embedding_mean: NdArray;
  /** [rows, width]: each row's embeddings, end to end, less the mean, as one unit vector. */
  readonly embeddings: NdArray;
  /** [rows, width / 24]: a bit for each positive number of `embeddings`. */
  readonly embedding_signs: NdArray;
};

/** The bits of an integer that a float32 holds exactly. */
export const SIGNS_PER_NUMBER = 24;

/** Computes the cosines between a query's embeddings and the rows' embeddings. */
export class VectorIndex {
  private readonly signs: Int32Array;

  constructor(readonly tensors: VectorTensors) {
    this.signs = new Int32Array(tensors.embedding_signs.data);
  }

  /**
   * Fills `estimates` with each row's cosine as estimated from the share of signs that differ, which is about ten times
   * faster to compute. The returned function gives one row's exact cosine.
   */
  search(query: EmbeddedText, estimates: Float32Array): (row: number) => number {
    const { signs } = this;
    const vector = centred(query, this.tensors.embedding_mean.data);
    const querySigns = signsOf(vector);
    const cosineOfCount = Float32Array.from({ length: vector.length + 1 }, (_, count) =>
      count === 0 ? 1 : Math.cos((Math.PI * count) / vector.length),
    );
    for (let row = 0, at = 0; row < estimates.length; row++) {
      let count = 0;
      for (let i = 0; i < querySigns.length; i++)
        count += bitCount((querySigns[i] as number) ^ (signs[at++] as number));
      estimates[row] = cosineOfCount[count] as number;
    }
    return (row) => dot(vector, sliceOf(this.tensors.embeddings, row).data);
  }
}

export async function buildVectorIndex(
  rows: readonly EmbeddedText[],
  means: readonly Float32Array[],
  timer: FitTimer,
): Promise<VectorIndex> {
  const mean = Float32Array.from(means.flatMap((part) => [...part]));
  const embeddings = zeros(rows.length, mean.length);
  const signs = zeros(rows.length, Math.ceil(mean.length / SIGNS_PER_NUMBER));
  for (const [at, row] of mean.length > 0 ? rows.entries() : []) {
    const vector = centred(row, mean);
    sliceOf(embeddings, at).data.set(vector);
    sliceOf(signs, at).data.set(signsOf(vector));
    if (timer.isOver) await timer.next();
  }
  return new VectorIndex({ embedding_mean: vectorOf(mean), embeddings, embedding_signs: signs });
}

function centred({ vectors }: EmbeddedText, mean: Float32Array): Float32Array {
  const result = new Float32Array(mean.length);
  let at = 0;
  for (const vector of vectors) {
    for (let i = 0; i < vector.length; i++, at++) result[at] = (vector[i] as number) - (mean[at] as number);
  }
  const norm = Math.sqrt(dot(result, result)) || 1;
  for (let i = 0; i < result.length; i++) result[i] = (result[i] as number) / norm;
  return result;
}

function signsOf(vector: Float32Array): Int32Array {
  const signs = new Int32Array(Math.ceil(vector.length / SIGNS_PER_NUMBER));
  for (let i = 0; i < vector.length; i++) {
    const at = (i / SIGNS_PER_NUMBER) | 0;
    signs[at] = (signs[at] as number) | (Number((vector[i] as number) > 0) << (i % SIGNS_PER_NUMBER));
  }
  return signs;
}

function bitCount(bits: number): number {
  const pairs = bits - ((bits >> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >> 4)) & 0x0f0f0f0f, 0x01010101) >> 24;
}
