import { Pcg64 } from "../../random.ts";
import { meanOf } from "../../statistics/moments.ts";
import { dot } from "../nd-array.ts";

export interface Sides<T> {
  readonly positive: T;
  readonly negative: T;
}

/** The line between the means of two groups of activations. */
export interface Contrast {
  /** The positive mean less the negative one. */
  readonly direction: Float32Array;
  readonly midpoint: Float32Array;
}

export interface Separation {
  /** The share of each group that falls on its own side of the midpoint, averaged over the two. Chance is 0.5. */
  readonly accuracy: number;
  /** Cohen's d: the gap between the groups in pooled standard deviations. Null if they have no spread. */
  readonly effect_size: number | null;
}

/** Leaves at least one item on each side. Groups of one size are split alike, so matched pairs stay together. */
export function holdOut<T>(items: readonly T[], share: number, seed: number): { fitted: T[]; heldOut: T[] } {
  const count = Math.min(Math.max(1, Math.round(items.length * share)), items.length - 1);
  const shuffled = new Pcg64(seed).shuffle(items);
  return { fitted: shuffled.slice(count), heldOut: shuffled.slice(0, count) };
}

export function contrastOf({ positive, negative }: Sides<Float32Array>): Contrast {
  return {
    direction: positive.map((value, i) => value - (negative[i] as number)),
    midpoint: positive.map((value, i) => (value + (negative[i] as number)) / 2),
  };
}

/** 1 at the positive mean and -1 at the negative one. 0 everywhere if the two are the same. */
export function scoreAlong({ direction, midpoint }: Contrast, activation: Float32Array): number {
  const squaredLength = dot(direction, direction);
  return squaredLength && (2 * (dot(activation, direction) - dot(midpoint, direction))) / squaredLength;
}

export function separationOf({ positive, negative }: Sides<readonly number[]>): Separation {
  const lean = (scores: readonly number[]): number => meanOf(scores.map(Math.sign));
  const squares = sumOfSquares(positive) + sumOfSquares(negative);
  const spread = Math.sqrt(squares / (positive.length + negative.length - 2));
  return {
    // A score of exactly 0 counts as half right.
    accuracy: 0.5 + (lean(positive) - lean(negative)) / 4,
    effect_size: spread > 0 ? (meanOf(positive) - meanOf(negative)) / spread : null,
  };
}

function sumOfSquares(values: readonly number[]): number {
  const mean = meanOf(values);
  return values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
}
