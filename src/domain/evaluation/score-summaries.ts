/** A scorer's figure over many rows, with its interval and paired test, whether it is a mean or a corpus score. */

import { groupBy } from "../collections.ts";
import { TimeSlice } from "../event-loop.ts";
import type { ScoreSummary } from "../runs/results.ts";
import type { Score } from "../scoring/score.ts";
import { corpusMetricOf, type ScorerSpec } from "../scoring/scorers/scorers.ts";
import { CorpusTotals, CountTable } from "../statistics/corpus.ts";
import { isPassOrFail, summarise } from "../statistics/intervals.ts";
import {
  boundedInterval,
  type JackknifeEstimate,
  jackknifeCorpus,
  jackknifeMean,
  type RowGroups,
  studentInterval,
} from "../statistics/jackknife.ts";
import { knownMean } from "../statistics/moments.ts";
import { jackknifeTest, type PairedTestResult, pairedTest } from "../statistics/paired.ts";

/** One scorer's scores, by row. */
export interface RowScores {
  /** Each row's own score, or NaN if it has none. */
  readonly value: ArrayLike<number>;
  /** Each row's counts, if the score is over the corpus. */
  readonly counts?: CountTable;
}

/** An empty table for a scorer's counts, or undefined if its figure is the mean of the rows' scores. */
export function countTableFor(scorer: ScorerSpec): CountTable | undefined {
  const metric = corpusMetricOf(scorer);
  return metric && new CountTable(metric);
}

/** The figure that an eval reports as `mean`, without an interval. Null if no row has a score. */
export function meanScore(scorer: ScorerSpec, scores: readonly Score[]): number | null {
  const mean = knownMean(scores.map(({ value }) => value));
  const table = countTableFor(scorer);
  if (!table || mean === null) return mean;
  const totals = new CorpusTotals(table);
  for (const [row, score] of scores.filter(({ value }) => value !== null).entries()) {
    table.addRow([score]);
    totals.add(row);
  }
  return table.metric.score(totals.sums());
}

/**
 * The figure and interval that an eval reports for these scores, one for each row. Rows with the same number in
 * `groups` are not independent, as when they ask the same question, and are resampled together.
 */
export async function summariseScores(
  scorer: ScorerSpec,
  scores: readonly Score[],
  groups?: readonly number[],
): Promise<ScoreSummary> {
  checkLengths(scores, groups);
  return summariseRows(await rowScoresOf(scorer, scores), scores.keys(), groups);
}

/** The paired test that `compare` reports for two models' scores on the same rows, of which both must have a score. */
export async function compareScores(
  scorer: ScorerSpec,
  baseline: readonly Score[],
  candidate: readonly Score[],
  groups?: readonly number[],
): Promise<PairedTestResult> {
  checkLengths(baseline, candidate);
  checkLengths(baseline, groups);
  const shared = [...baseline.keys()].filter((row) => baseline[row]?.value != null && candidate[row]?.value != null);
  const { rows, ends } = inGroups(shared, groups);
  const [before, after] = [await rowScoresOf(scorer, baseline), await rowScoresOf(scorer, candidate)];
  return compareRows(before, after, { baseline: rows, candidate: rows }, ends);
}

/** Summarises those of the given rows that have a score. */
export async function summariseRows(
  scores: RowScores,
  among: Iterable<number>,
  groups?: readonly number[],
): Promise<ScoreSummary> {
  const scored = [...among].filter((row) => !Number.isNaN(scores.value[row]));
  const values = scored.map((row) => scores.value[row] as number);
  const grouped = inGroups(scored, groups);
  const n = scored.length;
  if (n === 0 || (!scores.counts && grouped.ends.length === n)) return summarise(values);
  const estimate = await estimateOf(scores, grouped);
  const interval = scores.counts || values.every(isPassOrFail) ? boundedInterval : studentInterval;
  return { mean: estimate.value, ci95: interval(estimate), n };
}

/** Tests row `pairs.baseline[i]` against row `pairs.candidate[i]`. `ends` divides the pairs into independent groups. */
export async function compareRows(
  baseline: RowScores,
  candidate: RowScores,
  pairs: { readonly baseline: Int32Array; readonly candidate: Int32Array },
  ends: Int32Array = singleRows(pairs.baseline.length),
): Promise<PairedTestResult> {
  const before = new Float64Array(pairs.baseline).map((row) => baseline.value[row] as number);
  const after = new Float64Array(pairs.candidate).map((row) => candidate.value[row] as number);
  const n = before.length;
  if (n === 0 || (!baseline.counts && !candidate.counts && ends.length === n)) return pairedTest(before, after);
  return jackknifeTest(
    { values: before, estimate: await estimateOf(baseline, { rows: pairs.baseline, ends }) },
    { values: after, estimate: await estimateOf(candidate, { rows: pairs.candidate, ends }) },
  );
}

async function estimateOf({ value, counts }: RowScores, groups: RowGroups): Promise<JackknifeEstimate> {
  return counts ? jackknifeCorpus(counts, groups) : jackknifeMean(value, groups);
}

async function rowScoresOf(scorer: ScorerSpec, scores: readonly Score[]): Promise<RowScores> {
  const counts = countTableFor(scorer);
  const slice = new TimeSlice();
  for (const score of counts ? scores : []) {
    if (slice.isOver) await slice.next();
    counts?.addRow([score]);
  }
  return { value: scores.map(({ value }) => value ?? Number.NaN), counts };
}

function inGroups(rows: readonly number[], groups: readonly number[] | undefined): RowGroups {
  if (!groups) return { rows: Int32Array.from(rows), ends: singleRows(rows.length) };
  const members = [...groupBy(rows, (row) => groups[row]).values()];
  const ends = new Int32Array(members.length);
  for (const [group, { length }] of members.entries()) ends[group] = (ends[group - 1] ?? 0) + length;
  return { rows: Int32Array.from(members.flat()), ends };
}

/** The ends of groups that each hold one row. */
function singleRows(count: number): Int32Array {
  return new Int32Array(count).map((_, row) => row + 1);
}

function checkLengths(scores: readonly Score[], other: readonly unknown[] | undefined): void {
  if (!other || other.length === scores.length) return;
  throw new Error(`Expected one item for each of ${scores.length} rows, but got ${other.length}.`);
}
