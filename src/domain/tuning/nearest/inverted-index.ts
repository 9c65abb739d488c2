import { type NdArray, vectorOf } from "../../analysis/nd-array.ts";
import type { FitTimer } from "../fit-timer.ts";
import type { SparseVector } from "../ngrams/tf-idf.ts";

export type PostingTensors = {
  /** For each n-gram, how many rows have it. */
  readonly posting_counts: NdArray;
  /** Those rows, in rising order, for one n-gram after another. */
  readonly posting_rows: NdArray;
  /** The n-gram's value in each of those rows. */
  readonly posting_values: NdArray;
};

/** A query reads at most this many postings in full. */
const MAX_POSTINGS_READ = 500_000;

/** Computes the cosines between a query's TF-IDF vector and the rows' vectors. */
export class InvertedIndex {
  private readonly starts: Int32Array;

  constructor(readonly tensors: PostingTensors) {
    this.starts = startsOf(tensors.posting_counts.data);
  }

  /**
   * Adds to `cosines`, which has an entry for each row, what the query's rarer n-grams contribute. The commonest cost
   * the most and say the least, so they are left for the returned function, which gives one row's whole cosine.
   */
  search(query: SparseVector, cosines: Float32Array): (row: number) => number {
    const { starts } = this;
    const counts = this.tensors.posting_counts.data;
    const rows = this.tensors.posting_rows.data;
    const values = this.tensors.posting_values.data;
    const terms = Array.from(query.ids, (id, i) => ({ id, value: query.values[i] as number }));
    terms.sort((a, b) => (counts[a.id] as number) - (counts[b.id] as number));
    const common: typeof terms = [];
    let read = 0;
    for (const term of terms) {
      const { id, value } = term;
      if (read > MAX_POSTINGS_READ) common.push(term);
      else {
        for (let at = starts[id] as number, end = starts[id + 1] as number; at < end; at++) {
          const row = (rows[at] as number) | 0;
          cosines[row] = (cosines[row] as number) + value * (values[at] as number);
        }
      }
      read += counts[id] as number;
    }
    return (row) => common.reduce((sum, { id, value }) => sum + value * this.valueAt(id, row), cosines[row] as number);
  }

  private valueAt(id: number, row: number): number {
    const rows = this.tensors.posting_rows.data;
    let low = this.starts[id] as number;
    let high = this.starts[id + 1] as number;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (rows[middle] === row) return this.tensors.posting_values.data[middle] as number;
      if ((rows[middle] as number) < row) low = middle + 1;
      else high = middle;
    }
    return 0;
  }
}

export async function buildInvertedIndex(
  vectors: readonly SparseVector[],
  vocabularySize: number,
  timer: FitTimer,
): Promise<InvertedIndex> {
  const counts = new Float32Array(vocabularySize);
  for (const { ids } of vectors) {
    for (let i = 0; i < ids.length; i++) counts[ids[i] as number] = (counts[ids[i] as number] as number) + 1;
    if (timer.isOver) await timer.next();
  }
  const next = startsOf(counts);
  const rows = new Float32Array(next[vocabularySize] as number);
  const values = new Float32Array(rows.length);
  for (const [row, vector] of vectors.entries()) {
    for (let i = 0; i < vector.ids.length; i++) {
      const id = vector.ids[i] as number;
      const at = next[id] as number;
      next[id] = at + 1;
      rows[at] = row;
      values[at] = vector.values[i] as number;
    }
    if (timer.isOver) await timer.next();
  }
  return new InvertedIndex({
    posting_counts: vectorOf(counts),
    posting_rows: vectorOf(rows),
    posting_values: vectorOf(values),
  });
}

function startsOf(counts: Float32Array): Int32Array {
  const starts = new Int32Array(counts.length + 1);
  for (let id = 0; id < counts.length; id++) starts[id + 1] = (starts[id] as number) + (counts[id] as number);
  return starts;
}
