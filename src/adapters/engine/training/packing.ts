import type { Tokens } from "../../../domain/chat/tokens.ts";

/**
 * Sequences concatenated without padding, with each shared prefix stored once. In a causal model a token's activations
 * depend only on earlier tokens, so sharing changes no value and no gradient.
 */
export interface PackedBatch {
  readonly tokens: number[];
  readonly positions: number[];
  /** For each token, the row of the previous token in its sequence, or -1. */
  readonly parents: number[];
  /** Maps a sequence's index in the batch to the rows of its tokens. */
  readonly rows: Map<number, number[]>;
}

/**
 * Packs sequences into batches of up to `target` tokens. Starting a new batch repeats the shared prefix, so a batch may
 * grow to twice that prefix's length, up to `ceiling`. Only a single sequence can exceed `ceiling`.
 */
export function packSequences(sequences: readonly Tokens[], target: number, ceiling: number): PackedBatch[] {
  // After sorting, each sequence shares its longest prefix with the sequence just before it.
  const order = [...sequences.keys()].sort((a, b) => compareTokens(sequences[a]!, sequences[b]!));
  const shared = order.map((index, i) => (i > 0 ? sharedLength(sequences[order[i - 1]!]!, sequences[index]!) : 0));
  const total = order.reduce((sum, index, i) => sum + sequences[index]!.length - shared[i]!, 0);
  const evenSize = total / Math.ceil(total / target);

  const isFull = (size: number, added: number, prefix: number): boolean =>
    size + added > Math.min(ceiling, Math.max(target, 2 * prefix)) ||
    // A small last batch is inefficient, so batch sizes are evened out when that repeats only a short prefix.
    (size >= evenSize && prefix <= target / 8);

  const packs: PackedBatch[] = [];
  let path: number[] = [];
  order.forEach((index, i) => {
    const sequence = sequences[index]!;
    if (sequence.length === 0) return;
    let pack = packs.at(-1);
    const added = sequence.length - shared[i]!;
    path = path.slice(0, shared[i]);
    if (!pack || (added > 0 && isFull(pack.tokens.length, added, shared[i]!))) {
      pack = { tokens: [], positions: [], parents: [], rows: new Map() };
      packs.push(pack);
      path = [];
    }
    while (path.length < sequence.length) {
      pack.parents.push(path.at(-1) ?? -1);
      pack.positions.push(path.length);
      path.push(pack.tokens.push(sequence[path.length]!) - 1);
    }
    pack.rows.set(index, path);
  });
  return packs;
}

function sharedLength(a: Tokens, b: Tokens): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

function compareTokens(a: Tokens, b: Tokens): number {
  const length = sharedLength(a, b);
  return (a[length] ?? -1) - (b[length] ?? -1);
}
