import type { CorpusMetric, KeyCounts } from "../../statistics/corpus.ts";

/** The harmonic mean of precision and recall. It is 1 if nothing was wanted and nothing was given. */
export function f1Of({ matched, given, wanted }: KeyCounts): number {
  return given + wanted > 0 ? (2 * matched) / (given + wanted) : 1;
}

/** The F1 of all keys' counts together. */
export const MICRO_F1: CorpusMetric = {
  poolsKeys: true,
  terms: ({ matched, given, wanted }) => [matched, given, wanted],
  score: ([matched = 0, given = 0, wanted = 0]) => f1Of({ matched, given, wanted }),
};

/** The mean F1 of the classes. A key that no row wants is not a class, but only a wrong reply. */
export const MACRO_F1: CorpusMetric = {
  terms(counts) {
    const rows = counts.given + counts.wanted - counts.matched;
    return counts.wanted > 0 ? [f1Of(counts), 1, 1 / (rows + 0.5)] : [0, 0, 0];
  },
  score: ([total = 0, classes = 0]) => (classes > 0 ? total / classes : 0),
  // F1 is 2p / (1 + p), where p is the share of right replies among the rows that want or give the class. That is
  // concave, so by the delta method a class loses F(1 - F)(2 - F) / 2 divided by its rows. The extra half row allows for
  // the classes that are given but never wanted, whose F1 of 0 is left out.
  shortfall([total = 0, classes = 0, inverseRows = 0]) {
    const f1 = total / classes;
    return ((f1 * (1 - f1) * (2 - f1)) / 2) * (inverseRows / classes);
  },
  weight: ({ wanted }, [, classes = 0]) => 1 / (classes * wanted),
};

/** How many times each item occurs. */
export function occurrences(items: Iterable<string>): Map<string, number> {
  const counts = new Map<string, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}

/** How many items two collections share. An item that both hold twice counts twice. */
export function sharedCount(first: ReadonlyMap<string, number>, second: ReadonlyMap<string, number>): number {
  if (first.size > second.size) return sharedCount(second, first);
  let shared = 0;
  for (const [item, count] of first) shared += Math.min(count, second.get(item) ?? 0);
  return shared;
}
