import type { SparseVector } from "../ngrams/tf-idf.ts";

/** A row as a linear head reads it. */
export interface Features {
  readonly ngrams: SparseVector;
  /** The embeddings, end to end. */
  readonly dense: Float64Array;
}

/** Weights that score each class. The loops here take nearly all of a fit's time, which is why they are unrolled. */
export class LinearHead {
  constructor(
    /** [n-grams, classes] */
    readonly ngramWeights: Float32Array,
    /** [classes, dense features] */
    readonly denseWeights: Float64Array,
    readonly bias: Float64Array,
  ) {}

  /** Writes the score of every class into `scores`. */
  scoreAll({ ngrams: { ids, values }, dense }: Features, scores: Float64Array): void {
    const weights = this.ngramWeights;
    const count = this.bias.length;
    scores.set(this.bias);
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
          (x0 * (weights[at0 + c] as number) + x1 * (weights[at1 + c] as number)) +
          (x2 * (weights[at2 + c] as number) + x3 * (weights[at3 + c] as number));
      }
    }
    for (; i < ids.length; i++) {
      const at = Math.imul(ids[i] as number, count);
      const x = values[i] as number;
      for (let c = 0; c < count; c++) scores[c] = (scores[c] as number) + x * (weights[at + c] as number);
    }
    for (let c = 0; c < count; c++) scores[c] = (scores[c] as number) + this.denseScore(dense, c);
  }

  score({ ngrams: { ids, values }, dense }: Features, c: number): number {
    const weights = this.ngramWeights;
    const count = this.bias.length;
    let sum = this.bias[c] as number;
    for (let i = 0; i < ids.length; i++) {
      sum += (values[i] as number) * (weights[Math.imul(ids[i] as number, count) + c] as number);
    }
    return sum + this.denseScore(dense, c);
  }

  /** Adds `step` times the features, and a constant feature of 1, to the weights of class `c`. */
  add({ ngrams: { ids, values }, dense }: Features, c: number, step: number): void {
    const { ngramWeights, denseWeights, bias } = this;
    const count = bias.length;
    for (let i = 0; i < ids.length; i++) {
      const at = Math.imul(ids[i] as number, count) + c;
      ngramWeights[at] = (ngramWeights[at] as number) + step * (values[i] as number);
    }
    const width = dense.length;
    for (let i = 0, at = Math.imul(c, width); i < width; i++, at++) {
      denseWeights[at] = (denseWeights[at] as number) + step * (dense[i] as number);
    }
    bias[c] = (bias[c] as number) + step;
  }

  private denseScore(dense: Float64Array, c: number): number {
    const weights = this.denseWeights;
    const width = dense.length;
    let at = Math.imul(c, width);
    let sum0 = 0;
    let sum1 = 0;
    let i = 0;
    for (; i + 4 <= width; i += 4, at += 4) {
      sum0 += (dense[i] as number) * (weights[at] as number) + (dense[i + 1] as number) * (weights[at + 1] as number);
      sum1 +=
        (dense[i + 2] as number) * (weights[at + 2] as number) + (dense[i + 3] as number) * (weights[at + 3] as number);
    }
    for (; i < width; i++, at++) sum0 += (dense[i] as number) * (weights[at] as number);
    return sum0 + sum1;
  }
}
