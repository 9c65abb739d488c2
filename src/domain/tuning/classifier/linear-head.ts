import type { SparseVector } from "../ngrams/tf-idf.ts";

export const SCORE_COMPRESSION = 6;

/** A row as a linear head reads it. */
export interface Features {
  readonly ngrams: SparseVector;
  /** The kernel's value for each training row that is near. */
  readonly neighbours: SparseVector;
  /** The embeddings, end to end. */
  readonly dense: Float64Array;
}

/** Weights that score each class. The loops here take nearly all of a fit's time, which is why they are unrolled. */
export class LinearHead {
  private readonly allClasses: readonly number[];
  private readonly denseRows: readonly Float64Array[];

  constructor(
    /** [n-grams, classes] */
    readonly ngramWeights: Float32Array,
    /** [the kernel's rows, classes] */
    readonly kernelWeights: Float32Array,
    /** [classes, dense features] */
    readonly denseWeights: Float64Array,
    readonly bias: Float64Array,
  ) {
    const width = denseWeights.length / bias.length;
    this.allClasses = Array.from(bias.keys());
    this.denseRows = this.allClasses.map((c) => denseWeights.subarray(c * width, (c + 1) * width));
  }

  /** Writes the score of every class into `scores`. */
  scoreAll({ ngrams, neighbours, dense }: Features, scores: Float64Array): void {
    this.scoreDense(dense, this.allClasses, scores);
    addWeightedRows(scores, this.ngramWeights, ngrams);
    addWeightedRows(scores, this.kernelWeights, neighbours);
  }

  /** Writes the scores of these classes into their places in `scores`. */
  scoreSome({ ngrams, neighbours, dense }: Features, classes: readonly number[], scores: Float64Array): void {
    this.scoreDense(dense, classes, scores);
    for (const c of classes) {
      const sparse =
        this.sparseScore(this.ngramWeights, ngrams, c) + this.sparseScore(this.kernelWeights, neighbours, c);
      scores[c] = (scores[c] as number) + sparse;
    }
  }

  /** Moves the weights of class `c` by `step` times the training row at `position`, whose features these are. */
  add({ ngrams: { ids, values }, dense }: Features, position: number, c: number, step: number): void {
    const { ngramWeights, kernelWeights, bias } = this;
    const count = bias.length;
    for (let i = 0; i < ids.length; i++) {
      const at = Math.imul(ids[i] as number, count) + c;
      ngramWeights[at] = (ngramWeights[at] as number) + step * (values[i] as number);
    }
    const weights = this.denseRows[c] as Float64Array;
    for (let i = 0; i < dense.length; i++) weights[i] = (weights[i] as number) + step * (dense[i] as number);
    const own = position * count + c;
    if (kernelWeights.length > 0) kernelWeights[own] = (kernelWeights[own] as number) + step;
    bias[c] = (bias[c] as number) + step;
  }

  private sparseScore(weights: Float32Array, { ids, values }: SparseVector, c: number): number {
    const count = this.bias.length;
    let sum = 0;
    for (let i = 0; i < ids.length; i++) {
      sum += (values[i] as number) * (weights[Math.imul(ids[i] as number, count) + c] as number);
    }
    return sum;
  }

  /** Takes four classes at a time. The last class is repeated to fill the last four. */
  private scoreDense(dense: Float64Array, classes: readonly number[], scores: Float64Array): void {
    const { denseRows, bias } = this;
    const last = classes.length - 1;
    for (let at = 0; at <= last; at += 4) {
      const c0 = classes[at] as number;
      const c1 = classes[Math.min(at + 1, last)] as number;
      const c2 = classes[Math.min(at + 2, last)] as number;
      const c3 = classes[Math.min(at + 3, last)] as number;
      const w0 = denseRows[c0] as Float64Array;
      const w1 = denseRows[c1] as Float64Array;
      const w2 = denseRows[c2] as Float64Array;
      const w3 = denseRows[c3] as Float64Array;
      let sum0 = bias[c0] as number;
      let sum1 = bias[c1] as number;
      let sum2 = bias[c2] as number;
      let sum3 = bias[c3] as number;
      for (let i = 0; i < dense.length; i++) {
        const x = dense[i] as number;
        sum0 += x * (w0[i] as number);
        sum1 += x * (w1[i] as number);
        sum2 += x * (w2[i] as number);
        sum3 += x * (w3[i] as number);
      }
      scores[c0] = sum0;
      scores[c1] = sum1;
      scores[c2] = sum2;
      scores[c3] = sum3;
    }
  }
}

function addWeightedRows(scores: Float64Array, weights: Float32Array, { ids, values }: SparseVector): void {
  const count = scores.length;
  let i = 0;
  for (; i + 4 <= ids.length; i += 4) {
    const at0 = Math.imul(ids[i] as number, count);
    const at1 = Math.imul(ids[i + 1] as number, count);
    const at2 = Math.imul(ids[i + 2] as number, count);
    const at3 = Math.imul(ids[i + 3] as number, count);
    const x0 = values[i] as number;
    const x1 = values[i + 1] as number;
    const x2 = values[i + 2] as number;
    const x3 = values[i + 3] as number;
    for (let c = 0; c < count; c++) {
      scores[c] =
        (scores[c] as number) +
        (x0 * (weights[(at0 + c) | 0] as number) + x1 * (weights[(at1 + c) | 0] as number)) +
        (x2 * (weights[(at2 + c) | 0] as number) + x3 * (weights[(at3 + c) | 0] as number));
    }
  }
  for (; i < ids.length; i++) {
    const at = Math.imul(ids[i] as number, count);
    const x = values[i] as number;
    for (let c = 0; c < count; c++) scores[c] = (scores[c] as number) + x * (weights[at + c] as number);
  }
}

/**
 * Centres the scores, and shrinks the large ones. An SVM's probabilities change fastest just above the mass of wrong
 * classes, so without this no one slope calibrates both its weak and its strong answers.
 */
export function compressScores(scores: Float64Array, multiLabel: boolean): Float32Array {
  if (multiLabel) return new Float32Array(scores);
  let mean = 0;
  for (let c = 0; c < scores.length; c++) mean += (scores[c] as number) / scores.length;
  const result = new Float32Array(scores.length);
  for (let c = 0; c < scores.length; c++) result[c] = Math.asinh(SCORE_COMPRESSION * ((scores[c] as number) - mean));
  return result;
}
