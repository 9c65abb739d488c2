type NumberList = readonly number[] | Float64Array;

export function sum(values: NumberList): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

export function meanOf(values: NumberList): number {
  return sum(values) / values.length;
}

/** The sum of the squared differences between the values and their mean. */
export function sumOfSquares(values: NumberList): number {
  const mean = meanOf(values);
  let squares = 0;
  for (const value of values) squares += (value - mean) ** 2;
  return squares;
}

/** The standard error of the mean of two or more independent values. */
export function standardError(values: NumberList): number {
  return Math.sqrt(sumOfSquares(values) / (values.length - 1) / values.length);
}

/** The mean of the values that are not null or undefined, or null if there are none. */
export function knownMean(values: readonly (number | null | undefined)[]): number | null {
  const known = values.filter((value) => value != null);
  return known.length > 0 ? meanOf(known) : null;
}
