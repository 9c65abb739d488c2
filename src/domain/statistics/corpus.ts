/** Scores over a corpus, such as BLEU. They are computed from counts that are summed over rows, not from row scores. */

import { z } from "zod";
import { getOrCreate } from "../collections.ts";

export const matchCountsSchema = z.object({
  keys: z.array(z.string()).describe("What is counted: fields, classes or lengths of n-grams"),
  matched: z.array(z.number()).describe("For each key, how many are in both the reply and the target"),
  given: z.array(z.number()).describe("For each key, how many are in the reply"),
  wanted: z.array(z.number()).describe("For each key, how many are in the target"),
});
export type MatchCounts = z.infer<typeof matchCountsSchema>;

/** The counts of one key. */
export interface KeyCounts {
  matched: number;
  given: number;
  wanted: number;
}

export function noCounts(): KeyCounts {
  return { matched: 0, given: 0, wanted: 0 };
}

export function toMatchCounts(byKey: Iterable<readonly [string, KeyCounts]>): MatchCounts {
  const entries = [...byKey];
  return {
    keys: entries.map(([key]) => key),
    matched: entries.map(([, { matched }]) => matched),
    given: entries.map(([, { given }]) => given),
    wanted: entries.map(([, { wanted }]) => wanted),
  };
}

export function countsByKey({ keys, matched, given, wanted }: MatchCounts): [string, KeyCounts][] {
  return keys.map((key, i) => [key, { matched: matched[i] ?? 0, given: given[i] ?? 0, wanted: wanted[i] ?? 0 }]);
}

export function addCounts(total: KeyCounts, { matched, given, wanted }: KeyCounts, weight = 1): void {
  total.matched += weight * matched;
  total.given += weight * given;
  total.wanted += weight * wanted;
}

/**
 * A score from 0 to 1, written as a function of sums over keys. Leaving a row out then changes only the terms of that
 * row's keys, so an interval takes one pass over the rows, however many classes there are.
 */
export interface CorpusMetric {
  /** Whether only the total over all keys matters, so that they need not be kept apart. */
  readonly poolsKeys?: true;
  /** What a key adds to each sum, from its counts over all rows. Keys are numbered from 0 as they first appear. */
  terms(counts: KeyCounts, key: number): number[];
  score(sums: readonly number[]): number;
  /** How far the score of so few rows is expected to fall short of the score of endless rows like them. */
  shortfall?(sums: readonly number[]): number;
  /** For a score that weighs rows unequally, the share of it that rests on one row which wants this key. */
  weight?(counts: KeyCounts, sums: readonly number[]): number;
}

/** Each entry of a table is a key's number, and its matched, given and wanted counts. */
const ENTRY_SIZE = 4;
/** Rows are packed in pages of this many, so that a table grows without being copied. */
const PAGE_ROWS = 256;

interface TablePage {
  readonly entries: ArrayLike<number>;
  /** Where each row's entries start, and then where the last row's end. */
  readonly starts: ArrayLike<number>;
}

/** The counts of many rows, packed into 16 bytes for each row and key. */
export class CountTable {
  private readonly keyNumbers = new Map<string, number>();
  private readonly fullPages: TablePage[] = [];
  private lastPage: { entries: number[]; starts: number[] } = { entries: [], starts: [0] };

  constructor(readonly metric: CorpusMetric) {}

  /** Adds a row, whose counts are the mean of its repeats' counts. A row without a score has no repeats. */
  addRow(repeats: readonly { readonly counts?: MatchCounts }[]): void {
    const row = new Map<number, KeyCounts>();
    for (const { counts } of repeats) {
      for (const [key, each] of counts ? countsByKey(counts) : []) {
        const number = this.metric.poolsKeys ? 0 : getOrCreate(this.keyNumbers, key, () => this.keyNumbers.size);
        addCounts(getOrCreate(row, number, noCounts), each);
      }
    }
    const { entries, starts } = this.lastPage;
    for (const [key, { matched, given, wanted }] of row) {
      // The counts are rounded now as they will be when packed. Sums of such short numbers are also exact.
      const mean = (total: number): number => Math.fround(total / repeats.length);
      entries.push(key, mean(matched), mean(given), mean(wanted));
    }
    if (starts.push(entries.length) <= PAGE_ROWS) return;
    this.fullPages.push({ entries: new Float32Array(entries), starts: new Int32Array(starts) });
    this.lastPage = { entries: [], starts: [0] };
  }

  /** Frees the memory that only `addRow` needs. No row may be added afterwards. */
  finish(): void {
    this.keyNumbers.clear();
  }

  isEmpty(row: number): boolean {
    const { starts } = this.pageOf(row);
    return starts[row % PAGE_ROWS] === starts[(row % PAGE_ROWS) + 1];
  }

  forEachKey(row: number, visit: (key: number, counts: KeyCounts) => void): void {
    const { entries, starts } = this.pageOf(row);
    for (let at = starts[row % PAGE_ROWS] as number; at < (starts[(row % PAGE_ROWS) + 1] as number); at += ENTRY_SIZE) {
      const counts = { matched: entries[at + 1], given: entries[at + 2], wanted: entries[at + 3] };
      visit(entries[at] as number, counts as KeyCounts);
    }
  }

  private pageOf(row: number): TablePage {
    return this.fullPages[Math.floor(row / PAGE_ROWS)] ?? this.lastPage;
  }
}

/** The totals of some of a table's rows. */
export class CorpusTotals {
  private readonly byKey = new Map<number, KeyCounts>();

  constructor(private readonly table: CountTable) {}

  add(row: number): void {
    this.table.forEachKey(row, (key, counts) => addCounts(getOrCreate(this.byKey, key, noCounts), counts));
  }

  /** Takes out a row that was added, and updates `sums` to match. */
  remove(row: number, sums: number[]): void {
    const { metric } = this.table;
    this.table.forEachKey(row, (key, counts) => {
      const total = this.byKey.get(key) as KeyCounts;
      addTerms(sums, metric.terms(total, key), -1);
      addCounts(total, counts, -1);
      addTerms(sums, metric.terms(total, key), 1);
    });
  }

  /** The share of the score that rests on a row, or 0 if the metric does not say. */
  weightOf(row: number, sums: readonly number[]): number {
    const { metric } = this.table;
    let weight = 0;
    if (!metric.weight) return weight;
    this.table.forEachKey(row, (key, { wanted }) => {
      if (wanted > 0) weight += wanted * (metric.weight?.(this.byKey.get(key) as KeyCounts, sums) ?? 0);
    });
    return weight;
  }

  sums(): number[] {
    return sumsOf(this.table.metric, this.byKey);
  }
}

/** A metric's sums, from each key's number and counts. */
export function sumsOf(metric: CorpusMetric, byKey: Iterable<readonly [number, KeyCounts]>): number[] {
  const sums = metric.terms(noCounts(), 0);
  for (const [key, counts] of byKey) addTerms(sums, metric.terms(counts, key), 1);
  return sums;
}

function addTerms(sums: number[], terms: readonly number[], sign: number): void {
  for (let i = 0; i < terms.length; i++) sums[i] = (sums[i] as number) + sign * (terms[i] as number);
}
