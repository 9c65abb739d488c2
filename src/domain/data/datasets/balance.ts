/**
 * The most rows of each source that keep the weights' proportions. No row is repeated, so the source that is
 * scarcest for its weight is used whole and sets the size of the mix.
 */
export function balancedCounts(available: readonly number[], weights: readonly number[]): number[] {
  const rowsPerWeight = Math.min(...weights.map((weight, i) => (available[i] ?? 0) / weight));
  return weights.map((weight) => Math.round(weight * rowsPerWeight));
}
