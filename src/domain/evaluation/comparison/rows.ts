import { canonicalJson } from "../../data/datasets/comparable.ts";
import { TimeSlice } from "../../event-loop.ts";
import { scaleOf, scorerName } from "../../scoring/scorers/scorers.ts";
import type { EvalSpec } from "../eval-spec.ts";
import { reduce } from "../reducers.ts";
import { type EvalSample, targetsOf } from "../sample.ts";

/** One scorer's scores, by row. */
export interface ScoreColumns {
  /** NaN where the scorer gave none. */
  readonly value: Float64Array;
  /** The indices of the repeats that scored lowest and highest. */
  readonly worst: Int32Array;
  readonly best: Int32Array;
  /** The share of the row's repeats that have a score. */
  readonly share: Float64Array;
}

/** All that a comparison holds of a run: columns of numbers, and no texts, so that a row takes some tens of bytes. */
export interface ScoredRows {
  readonly length: number;
  readonly id: Int32Array;
  /** A digest of the sample's key, which no prompt changes. NaN if it has none. */
  readonly key: Float64Array;
  /** A digest of what the model was asked, and of the targets. */
  readonly asked: Float64Array;
  readonly hasTarget: Uint8Array;
  readonly scores: ReadonlyMap<string, ScoreColumns>;
}

/** Positions in the two runs' columns. The rows at the same place in both lists are a pair. */
export interface RowPairs {
  readonly baseline: Int32Array;
  readonly candidate: Int32Array;
}

type Column = Float64Array | Int32Array | Uint8Array;

/**
 * `samples` are in their stored order, in which a row's repeats are neighbours. `digest` gives a whole number below
 * 2^53. With the right number of `expectedRows`, the columns are never copied.
 */
export async function scoreRows(
  samples: AsyncIterable<EvalSample>,
  { scorers, reducer, repeats: repeatCount }: Pick<EvalSpec, "scorers" | "reducer" | "repeats">,
  digest: (text: string) => number,
  expectedRows = 0,
): Promise<ScoredRows> {
  const floats = (): Float64Array => new Float64Array();
  const integers = (): Int32Array => new Int32Array();
  const rows = { id: integers(), key: floats(), asked: floats(), hasTarget: new Uint8Array() };
  const scales = scorers.map((scorer) => ({
    name: scorerName(scorer),
    pass: scaleOf(scorer).pass ?? undefined,
    columns: { value: floats(), worst: integers(), best: integers(), share: floats() },
  }));
  const tables = [rows, ...scales.map(({ columns }) => columns)];
  let length = 0;
  for await (const repeats of byRow(samples)) {
    const row = length++;
    if (row === rows.id.length)
      for (const table of tables) resize(table, row < expectedRows ? expectedRows : 2 * length);
    for (const { name, pass, columns } of scales) {
      // `index` comes first: on Node 20, a key added after a spread makes a hidden class each time, which piles up.
      const attempts = repeats.flatMap(({ index, status, scores: { [name]: score } }) =>
        status === "failed" || typeof score?.value !== "number" ? [] : [{ index, ...score, value: score.value }],
      );
      const value = reduce(reducer, attempts, pass);
      columns.value[row] = value ?? Number.NaN;
      if (value === null) continue;
      columns.worst[row] = attempts.reduce((a, b) => (b.value < a.value ? b : a)).index;
      columns.best[row] = attempts.reduce((a, b) => (b.value > a.value ? b : a)).index;
      columns.share[row] = attempts.length / repeatCount;
    }
    const [first] = repeats;
    const said = first.input.filter(({ role }) => role === "user").map(({ content }) => content);
    rows.id[row] = first.row_id;
    rows.key[row] = first.key === undefined ? Number.NaN : digest(first.key);
    rows.asked[row] = digest(canonicalJson([said, targetsOf(first)], (text) => text));
    rows.hasTarget[row] = Number(targetsOf(first).length > 0);
  }
  for (const table of tables) resize(table, length);
  return { ...rows, length, scores: new Map(scales.map(({ name, columns }) => [name, columns])) };
}

function resize(table: Record<string, Column>, length: number): void {
  for (const [name, column] of Object.entries(table)) {
    if (column.length === length) continue;
    const resized = new (column.constructor as new (length: number) => Column)(length);
    resized.set(column.subarray(0, length));
    table[name] = resized;
  }
}

async function* byRow(samples: AsyncIterable<EvalSample>): AsyncGenerator<[EvalSample, ...EvalSample[]]> {
  let repeats: [EvalSample, ...EvalSample[]] | undefined;
  for await (const sample of samples) {
    if (repeats?.[0].row_id === sample.row_id) {
      repeats.push(sample);
      continue;
    }
    if (repeats) yield repeats;
    repeats = [sample];
  }
  if (repeats) yield repeats;
}

type Identity = (rows: ScoredRows, row: number) => number;

const ID: Identity = ({ id }, row) => id[row] as number;
const KEY: Identity = ({ key }, row) => key[row] as number;
const ASKED: Identity = ({ asked }, row) => asked[row] as number;
/** The difference of two digests is exact, and is itself a digest of both. */
const KEY_AND_ASKED: Identity = (rows, row) => KEY(rows, row) - ASKED(rows, row);

const NONE = -1;

/**
 * Within one version of a dataset, a row is its position. Across datasets it is its content: rows that were asked in
 * the same words pair first, then those that only share a question. Duplicates pair in order, each at most once.
 */
export async function pairRows(baseline: ScoredRows, candidate: ScoredRows, sameDataset: boolean): Promise<RowPairs> {
  const keyed = ![baseline, candidate].some(({ key }) => key.some(Number.isNaN));
  const byContent = keyed ? [KEY_AND_ASKED, KEY] : [ASKED];
  const pairs = { baseline: new Int32Array(baseline.length), candidate: new Int32Array(baseline.length) };
  const paired = { baseline: new Uint8Array(baseline.length), candidate: new Uint8Array(candidate.length) };
  // A hash table of the candidate's unpaired rows, which takes far less memory than a Map. A bucket is a linked list.
  const heads = new Int32Array(2 * candidate.length + 1);
  const next = new Int32Array(candidate.length);
  const bucketOf = (identity: number): number => Math.abs(identity) % heads.length;
  const slice = new TimeSlice();
  let count = 0;
  for (const identity of sameDataset ? [ID] : byContent) {
    heads.fill(NONE);
    for (let row = candidate.length - 1; row >= 0; row--) {
      if (slice.isOver) await slice.next();
      if (paired.candidate[row]) continue;
      const bucket = bucketOf(identity(candidate, row));
      next[row] = heads[bucket] as number;
      heads[bucket] = row;
    }
    for (let row = 0; row < baseline.length; row++) {
      if (slice.isOver) await slice.next();
      if (paired.baseline[row]) continue;
      const wanted = identity(baseline, row);
      let previous = NONE;
      let partner = heads[bucketOf(wanted)] as number;
      while (partner !== NONE && identity(candidate, partner) !== wanted) {
        previous = partner;
        partner = next[partner] as number;
      }
      if (partner === NONE) continue;
      if (previous === NONE) heads[bucketOf(wanted)] = next[partner] as number;
      else next[previous] = next[partner] as number;
      paired.baseline[row] = 1;
      paired.candidate[partner] = 1;
      pairs.baseline[count] = row;
      pairs.candidate[count++] = partner;
    }
  }
  return { baseline: pairs.baseline.subarray(0, count), candidate: pairs.candidate.subarray(0, count) };
}
