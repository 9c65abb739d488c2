import type { Matrix, NdArray } from "../../analysis/nd-array.ts";
import { getOrCreate } from "../../collections.ts";

export interface LearningRates {
  readonly adam: number;
  readonly adagrad: number;
}

const [BETA1, BETA2] = [0.9, 0.99];
const WEIGHT_DECAY = 0.1;
/** Adagrad's sums start here, so that a rare feature's first small gradient does not make a full step. */
const INITIAL_SQUARES = 1;

/** Updates dense weights with AdamW, and the rows of feature tables with Adagrad. */
export class Optimizer {
  private readonly means = new Map<NdArray, Float32Array>();
  private readonly squares = new Map<NdArray, Float32Array>();
  private steps = 0;
  private scale = 1;

  constructor(private readonly rates: LearningRates) {}

  /** Begins a step, whose learning rates are multiplied by `scale`. */
  beginStep(scale: number): void {
    this.steps++;
    this.scale = scale;
  }

  adam(weights: NdArray, gradient: Float32Array): void {
    const { data } = weights;
    const means = getOrCreate(this.means, weights, () => new Float32Array(data.length));
    const squares = getOrCreate(this.squares, weights, () => new Float32Array(data.length));
    const rate = this.rates.adam * this.scale;
    const corrected = (rate * Math.sqrt(1 - BETA2 ** this.steps)) / (1 - BETA1 ** this.steps);
    const kept = 1 - rate * WEIGHT_DECAY;
    for (let at = 0; at < data.length; at++) {
      const slope = gradient[at] as number;
      const mean = BETA1 * (means[at] as number) + (1 - BETA1) * slope;
      const square = BETA2 * (squares[at] as number) + (1 - BETA2) * slope * slope;
      means[at] = mean;
      squares[at] = square;
      data[at] = kept * (data[at] as number) - (corrected * mean) / (Math.sqrt(square) + 1e-4);
    }
  }

  /** Updates one row of a table. */
  adagrad(table: Matrix, row: number, gradient: Float32Array): void {
    const { data } = table;
    const squares =
      this.squares.get(table) ??
      getOrCreate(this.squares, table, () => new Float32Array(data.length).fill(INITIAL_SQUARES));
    const rate = this.rates.adagrad * this.scale;
    for (let column = 0, at = row * gradient.length; column < gradient.length; column++, at++) {
      const slope = gradient[column] as number;
      const square = (squares[at] as number) + slope * slope;
      squares[at] = square;
      data[at] = (data[at] as number) - (rate * slope) / Math.sqrt(square);
    }
  }
}
