import { addScaled, dot, type NdArray, sliceOf, vectorOf, zeros } from "../../analysis/nd-array.ts";
import { endToEnd } from "../embedding-vectors.ts";
import type { FitTimer } from "../fit-timer.ts";
import type { EmbeddedText } from "../predictor.ts";
import { differingSigns, packedLength, signsOf } from "../signs.ts";

export type VectorTensors = {
  /** The mean of the rows' embeddings, end to end. */
  readonly embedding_mean: NdArray;
  /** [rows, width]: each row's embeddings, end to end, less the mean, as one unit vector. */
  readonly embeddings: NdArray;
  /** [rows, width / 24]: a bit for each positive number of `embeddings`. */
  readonly embedding_signs: NdArray;
};

/** Computes the cosines between a query's embeddings and the rows' embeddings. */
export class VectorIndex {
  private readonly signs: Int32Array;
  private readonly cosineOfCount: Float32Array;

  constructor(readonly tensors: VectorTensors) {
    this.signs = new Int32Array(tensors.embedding_signs.data);
    const width = tensors.embedding_mean.data.length;
    this.cosineOfCount = new Float32Array(width + 1).map((_, count) => Math.cos((Math.PI * count) / (width || 1)));
  }

  /** Fills `estimates` with the cosines that the signs suggest. The returned function gives one row's exact cosine. */
  search(query: EmbeddedText, estimates: Float32Array): (row: number) => number {
    const { signs, cosineOfCount } = this;
    const mean = this.tensors.embedding_mean.data;
    const querySigns = signsOf(query.vectors, mean);
    for (let row = 0; row < estimates.length; row++) {
      estimates[row] = cosineOfCount[differingSigns(querySigns, signs, row)] as number;
    }
    const vector = centred(query, mean);
    return (row) => dot(vector, sliceOf(this.tensors.embeddings, row).data);
  }
}

export async function buildVectorIndex(
  rows: readonly EmbeddedText[],
  means: readonly Float32Array[],
  timer: FitTimer,
): Promise<VectorIndex> {
  const mean = endToEnd(means);
  const embeddings = zeros(rows.length, mean.length);
  const signs = zeros(rows.length, packedLength(mean.length));
  for (const [at, row] of mean.length > 0 ? rows.entries() : []) {
    sliceOf(embeddings, at).data.set(centred(row, mean));
    sliceOf(signs, at).data.set(signsOf(row.vectors, mean));
    if (timer.isOver) await timer.next();
  }
  return new VectorIndex({ embedding_mean: vectorOf(mean), embeddings, embedding_signs: signs });
}

function centred({ vectors }: EmbeddedText, mean: Float32Array): Float32Array {
  const result = endToEnd(vectors);
  addScaled(result, mean, -1);
  const norm = Math.sqrt(dot(result, result)) || 1;
  for (let i = 0; i < result.length; i++) result[i] = (result[i] as number) / norm;
  return result;
}
