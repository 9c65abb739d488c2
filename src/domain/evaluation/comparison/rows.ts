import { canonicalJson } from "../../data/datasets/comparable.ts";
import { TimeSlice } from "../../event-loop.ts";
import { scaleOf, scorerName } from "../../scoring/scorers/scorers.ts";
import type { EvalSpec } from "../eval-spec.ts";
import { isUntargeted } from "../outcomes.ts";
import { averagedRepeats, reduce } from "../reducers.ts";
import { type EvalSample, targetsOf } from "../sample.ts";
import { countTableFor, type RowScores } from "../score-summaries.ts";

/** One scorer's scores, as columns with one entry for each row. */
export interface ScoreColumns extends RowScores {
  /** Each row's score, or NaN if the row has none. */
  readonly value: Float64Array;
  /** The indices of the repeats that scored lowest and highest. */
  readonly worst: Int32Array;
  readonly best: Int32Array;
  /** The share of the row's repeats that have a score. */
  readonly share: Float64Array;
  /** 1 for a row that lacks the target which the scorer needs. */
  readonly untargeted: Uint8Array;
}

/** A run's rows as columns of numbers. Texts are hashed, so a row takes only tens of bytes. */
export interface ScoredRows {
  readonly length: number;
  readonly id: Int32Array;
  /** A hash of the sample's key, which does not depend on the prompt. NaN if the sample has no key. */
  readonly key: Float64Array;
  /** A hash of the user messages and the targets. */
  readonly asked: Float64Array;
  /** A hash of the replies and their tool calls. */
  readonly replies: Float64Array;
  readonly scores: ReadonlyMap<string, ScoreColumns>;
}

/** The paired rows of two runs: row `baseline[i]` is paired with row `candidate[i]`. */
export interface RowPairs {
  readonly baseline: Int32Array;
  readonly candidate: Int32Array;
}

type NumberColumn = Float64Array | Int32Array | Uint8Array;

/**
 * Reduces a run's samples to one score for each row and scorer. A row's repeats must be adjacent, as they are in
 * storage. `digest` must return an integer below 2^53. If `expectedRows` is right, the columns are never copied.
 */
export async function scoreRows(
  samples: AsyncIterable<EvalSample>,
  { scorers, reducer, repeats: repeatCount }: Pick<EvalSpec, "scorers" | "reducer" | "repeats">,
  digest: (text: string) => number,
  expectedRows = 0,
): Promise<ScoredRows> {
  const floats = (): Float64Array => new Float64Array();
  const integers = (): Int32Array => new Int32Array();
  const rows = { id: integers(), key: floats(), asked: floats(), replies: floats() };
  const scales = scorers.map((scorer) => ({
    scorer,
    name: scorerName(scorer),
    pass: scaleOf(scorer).pass ?? undefined,
    columns: { value: floats(), worst: integers(), best: integers(), share: floats(), untargeted: new Uint8Array() },
    counts: countTableFor(scorer),
  }));
  const tables = [rows, ...scales.map(({ columns }) => columns)];
  let length = 0;
  for await (const repeats of byRow(samples)) {
    const row = length++;
    if (row === rows.id.length)
      for (const table of tables) resize(table, row < expectedRows ? expectedRows : 2 * length);
    const [first] = repeats;
    for (const { scorer, name, pass, columns, counts } of scales) {
      // `index` comes first because, on Node 20, a key after a spread creates a new hidden class for each object.
      const attempts = repeats.flatMap(({ index, status, scores: { [name]: score } }) =>
        status === "failed" || typeof score?.value !== "number" ? [] : [{ index, ...score, value: score.value }],
      );
      const value = reduce(reducer, attempts, pass);
      columns.value[row] = value ?? Number.NaN;
      counts?.addRow(averagedRepeats(reducer, attempts));
      columns.untargeted[row] = Number(isUntargeted(first, scorer));
      if (value === null) continue;
      columns.worst[row] = attempts.reduce((a, b) => (b.value < a.value ? b : a)).index;
      columns.best[row] = attempts.reduce((a, b) => (b.value > a.value ? b : a)).index;
      columns.share[row] = attempts.length / repeatCount;
    }
    const said = first.input.filter(({ role }) => role === "user").map(({ content }) => content);
    rows.id[row] = first.row_id;
    rows.key[row] = first.key === undefined ? Number.NaN : digest(first.key);
    rows.asked[row] = digest(canonicalJson([said, targetsOf(first)], (text) => text));
    rows.replies[row] = digest(JSON.stringify(repeats.map(({ output, tool_calls = [] }) => [output, tool_calls])));
  }
  for (const table of tables) resize(table, length);
  for (const { counts } of scales) counts?.finish();
  return {
    ...rows,
    length,
    scores: new Map(scales.map(({ name, columns, counts }) => [name, { ...columns, counts }])),
  };
}

function resize(table: Record<string, NumberColumn>, length: number): void {
  for (const [name, column] of Object.entries(table)) {
    if (column.length === length) continue;
    const resized = new (column.constructor as new (length: number) => NumberColumn)(length);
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

type RowIdentity = (rows: ScoredRows, row: number) => number;

const ID: RowIdentity = ({ id }, row) => id[row] as number;
const KEY: RowIdentity = ({ key }, row) => key[row] as number;
const ASKED: RowIdentity = ({ asked }, row) => asked[row] as number;
/** Combines both hashes. Their difference is exact in a double, and is itself a hash of both. */
const KEY_AND_ASKED: RowIdentity = (rows, row) => KEY(rows, row) - ASKED(rows, row);

const NONE = -1;

/**
 * Pairs the rows of two runs. For the same dataset version, rows pair by id. For different datasets they pair by
 * content: first those with identical prompts, then those that only share a question. Duplicates pair in order, each at
 * most once.
 */
export async function pairRows(baseline: ScoredRows, candidate: ScoredRows, sameDataset: boolean): Promise<RowPairs> {
  const keyed = ![baseline, candidate].some(({ key }) => key.some(Number.isNaN));
  const byContent = keyed ? [KEY_AND_ASKED, KEY] : [ASKED];
  const pairs = { baseline: new Int32Array(baseline.length), candidate: new Int32Array(baseline.length) };
  const paired = { baseline: new Uint8Array(baseline.length), candidate: new Uint8Array(candidate.length) };
  // A chained hash table of the candidate's unpaired rows, in typed arrays, which take far less memory than a Map.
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
