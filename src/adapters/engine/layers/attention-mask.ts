/** Added to an attention score to mask its key. The value is finite so that subtracting two gives no NaN. */
export const MASKED = -1e30;

/**
 * Packed tokens as a forest, in which a token's parent is the token before it, or -1. Sequences with a common prefix
 * share its tokens. A token attends to itself and its ancestors.
 */
export interface TokenForest {
  readonly parents: readonly number[];
  /** The number of leading tokens whose keys and values are cached. They serve as keys but not as queries. */
  readonly cached: number;
}

/** The attention mask split into tiles of consecutive queries, each listing only the keys that it can attend to. */
export interface AttentionTiles {
  readonly count: number;
  readonly queries: number;
  readonly maxKeys: number;
  readonly keyCounts: readonly number[];
  /** The indices of the keys that each tile can attend to, [count, maxKeys]. */
  readonly keys: Int32Array;
  /** The additive mask, [count, queries, maxKeys], whose values are 0 or MASKED. */
  readonly mask: Float32Array;
}

/** Calls `visit` for each key visible to each of `count` queries. `window` counts the query's own token. */
export function eachVisible(
  { parents, cached }: TokenForest,
  first: number,
  count: number,
  window: number,
  visit: (query: number, key: number) => void,
): void {
  for (let query = first; query < first + count; query++) {
    for (let key = cached + query, seen = 0; key >= 0 && seen < window; seen++, key = parents[key]!) visit(query, key);
  }
}

/** Splits the queries into `count` equal tiles. `count` must divide the number of queries. */
export function attentionTiles(forest: TokenForest, count: number, window: number): AttentionTiles {
  const { parents, cached } = forest;
  const queries = (parents.length - cached) / count;

  const keysOfTiles = Array.from({ length: count }, (_, tile) => {
    const visible = new Uint8Array(parents.length);
    eachVisible(forest, tile * queries, queries, window, (_query, key) => {
      visible[key] = 1;
    });
    return [...visible.keys()].filter((key) => visible[key]);
  });

  const keyCounts = keysOfTiles.map((tileKeys) => tileKeys.length);
  const maxKeys = Math.max(...keyCounts);
  const keys = new Int32Array(count * maxKeys);
  const mask = new Float32Array(count * queries * maxKeys).fill(MASKED);
  const column = new Int32Array(parents.length);
  keysOfTiles.forEach((tileKeys, tile) => {
    keys.set(tileKeys, tile * maxKeys);
    for (const [i, key] of tileKeys.entries()) column[key] = i;
    eachVisible(forest, tile * queries, queries, window, (query, key) => {
      mask[query * maxKeys + column[key]!] = 0;
    });
  });
  return { count, queries, maxKeys, keyCounts, keys, mask };
}
