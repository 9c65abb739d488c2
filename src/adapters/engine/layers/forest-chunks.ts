import type { TokenForest } from "./attention-mask.ts";

/** Tokens that a recurrence can compute together, from one state and with at most one state to pass on. */
export interface Chunk {
  /** The token whose state the chunk starts from, or -1 at the start of a sequence. */
  readonly entry: number;
  /** The chunk's tokens. The parent of each is `entry`, or comes earlier in this list. */
  readonly rows: readonly number[];
  /** The token whose state is needed afterwards, or -1. */
  readonly exit: number;
}

/**
 * Splits the tokens that are not cached into chunks of at most `maxRows`, each listed after the chunk that it starts
 * from. Every token in `exits` becomes a chunk's exit. Small branches stay inside a chunk, so a forest needs a few
 * chunks for every `maxRows` tokens however often it branches.
 */
export function chunkForest({ parents, cached }: TokenForest, maxRows: number, exits: readonly number[] = []): Chunk[] {
  const wanted = new Set(exits);
  // A wanted token counts as more than a chunk, so that no subtree that holds one is taken whole.
  const sizes = parents.map((_, row) => (wanted.has(row) ? maxRows + 1 : 1));
  const children = new Map<number, number[]>();
  for (let row = parents.length - 1; row >= cached; row--) {
    const parent = parents[row]!;
    if (parent >= cached) sizes[parent]! += sizes[row]!;
    if (!children.has(parent)) children.set(parent, []);
    children.get(parent)!.push(row);
  }
  // Subtrees are taken from the end. With the largest last, few states wait to be used at any time.
  for (const siblings of children.values()) siblings.sort((a, b) => sizes[b]! - sizes[a]!);
  const subtree = (row: number): number[] => [row, ...(children.get(row) ?? []).flatMap(subtree)];

  /** Follows the largest child from `start` while the other children's subtrees fit, and returns where it stopped. */
  function descend(start: number, rows: number[]): number {
    for (let row = start; ; ) {
      rows.push(row);
      const [largest, ...others] = children.get(row) ?? [];
      const needed = others.reduce((sum, other) => sum + sizes[other]!, 1);
      if (largest === undefined || wanted.has(row) || rows.length + needed > maxRows) return row;
      rows.push(...others.flatMap(subtree));
      row = largest;
    }
  }

  const chunks: Chunk[] = [];
  const entries = [...children.keys()].filter((parent) => parent < cached);
  while (entries.length > 0) {
    const entry = entries.pop()!;
    const waiting = children.get(entry)!;
    const next = (): number => sizes[waiting.at(-1)!]!;
    const rows: number[] = [];
    while (waiting.length > 0 && rows.length + next() <= maxRows) rows.push(...subtree(waiting.pop()!));
    const descends = waiting.length > 0 && rows.length < maxRows && next() > maxRows;
    const exit = descends ? descend(waiting.pop()!, rows) : -1;
    chunks.push({ entry, rows, exit });
    if (waiting.length > 0) entries.push(entry);
    if (exit >= 0 && children.has(exit)) entries.push(exit);
  }
  return chunks;
}

/**
 * Gives each chunk the slots of a table in which it finds its entry's state and leaves its exit's. A slot is used again
 * once its state has been read for the last time. Slot 0 stands for no state, and for one that no chunk computes.
 */
export function stateSlots(chunks: readonly Chunk[]): { reads: number[]; writes: number[]; count: number } {
  const lastReader = new Map(chunks.map(({ entry }, i) => [entry, i]));
  const slots = new Map<number, number>();
  const [reads, writes, free]: [number[], number[], number[]] = [[], [], []];
  let count = 1;
  chunks.forEach(({ entry, exit }, i) => {
    const read = slots.get(entry) ?? 0;
    if (read > 0 && lastReader.get(entry) === i) free.push(read);
    const write = exit < 0 ? 0 : (free.pop() ?? count++);
    if (write > 0) slots.set(exit, write);
    if (write > 0 && !lastReader.has(exit)) free.push(write);
    reads.push(read);
    writes.push(write);
  });
  return { reads, writes, count };
}
