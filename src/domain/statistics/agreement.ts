import { sum } from "./moments.ts";

/** The ratings that two raters gave to one item. */
export type RatingPair = readonly [number, number];

export interface ConfusionMatrix {
  /** Every rating that either rater gave, in ascending order. */
  readonly levels: number[];
  /** `counts[i][j]` items got `levels[i]` from the first rater and `levels[j]` from the second. */
  readonly counts: number[][];
}

export function confusionMatrix(pairs: readonly RatingPair[]): ConfusionMatrix {
  const levels = [...new Set(pairs.flat())].sort((a, b) => a - b);
  const counts = levels.map((first) => {
    const row = pairs.filter(([a]) => a === first);
    return levels.map((second) => row.filter(([, b]) => b === second).length);
  });
  return { levels, counts };
}

export const anyDifference = (a: number, b: number): number => Number(a !== b);
/** Quadratic weights for kappa. They use the ratings and not their ranks, so an unused level still adds distance. */
export const squaredDifference = (a: number, b: number): number => (a - b) ** 2;

/** Cohen's kappa: 1 - observed disagreement / chance disagreement. Null if the chance disagreement is zero. */
export function kappa(
  { levels, counts }: ConfusionMatrix,
  disagreement: (a: number, b: number) => number,
): number | null {
  const rowTotals = counts.map(sum);
  const columnTotals = levels.map((_, j) => sum(counts.map((row) => row[j] ?? 0)));
  const weigh = (count: (i: number, j: number) => number): number =>
    sum(levels.flatMap((a, i) => levels.map((b, j) => disagreement(a, b) * count(i, j))));
  const byChance = weigh((i, j) => (rowTotals[i] ?? 0) * (columnTotals[j] ?? 0)) / sum(rowTotals);
  return byChance > 0 ? 1 - weigh((i, j) => counts[i]?.[j] ?? 0) / byChance : null;
}

/** Spearman's rank correlation. Null if either rater always gave the same rating. */
export function spearman(pairs: readonly RatingPair[]): number | null {
  const x = centredRanks(pairs.map(([a]) => a));
  const y = centredRanks(pairs.map(([, b]) => b));
  const dot = (u: readonly number[], v: readonly number[]): number => sum(u.map((each, i) => each * (v[i] ?? 0)));
  const spread = Math.sqrt(dot(x, x) * dot(y, y));
  return spread > 0 ? dot(x, y) / spread : null;
}

/** The rank of each value minus the mean rank. Tied values share the mean of their ranks. */
function centredRanks(values: readonly number[]): number[] {
  const spans = new Map<number, { first: number; last: number }>();
  for (const [rank, value] of values.toSorted((a, b) => a - b).entries()) {
    spans.set(value, { first: spans.get(value)?.first ?? rank, last: rank });
  }
  return values.map((value) => {
    const { first = 0, last = 0 } = spans.get(value) ?? {};
    return (first + last - (values.length - 1)) / 2;
  });
}
