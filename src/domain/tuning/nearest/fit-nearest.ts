import { vectorOf } from "../../analysis/nd-array.ts";
import { normalizeForComparison } from "../../data/datasets/comparable.ts";
import { TunesmithError } from "../../errors.ts";
import { calibrate, classOffsets, type HeldOutScores, indexOfLargest } from "../calibration.ts";
import { meanVectors } from "../embedding-vectors.ts";
import { fastShuffle } from "../fast-shuffle.ts";
import { FitTimer } from "../fit-timer.ts";
import { fitTfIdf, MIN_ROWS_READ, type SparseVector } from "../ngrams/tf-idf.ts";
import type { EmbeddedText, FitControls } from "../predictor.ts";
import { buildInvertedIndex } from "./inverted-index.ts";
import { NearestIndex } from "./nearest-index.ts";
import { type Match, mostSimilarFirst, RowSearch } from "./row-search.ts";
import { buildVectorIndex } from "./vector-index.ts";
import { agreementOf, classScores, SHORTLIST_SIZE, supportOf, VOTERS, type VoteSettings, votesOf } from "./voting.ts";

export type AnsweredText = EmbeddedText & { readonly target: string };

/** A training row that was searched for among the rows with other texts. */
interface LeftOutRow {
  readonly target: string;
  /** Most similar first. */
  readonly matches: readonly Match[];
}

const VOCABULARY = { characterSizes: [2, 3, 4], maxSize: 300_000, minTexts: 1 };
const USUAL_EMBEDDING_WEIGHT = 0.6;
const EMBEDDING_WEIGHTS = [0.1, 0.35, USUAL_EMBEDDING_WEIGHT, 0.8, 0.9];
const USUAL_SHARPNESS = 6;
const SHARPNESSES = [3, 4, USUAL_SHARPNESS, 9, 14, 20];
/** With fewer rows left out than this, the usual settings are a better guess than the best-scoring ones. */
const MIN_LEFT_OUT = 50;
const MAX_LEFT_OUT = 600;

/**
 * Indexes the rows. How much the embeddings count, how sharp the vote is and the calibration are all chosen by leaving
 * rows out, one at a time. If time is short, only a random part of the rows is indexed.
 */
export async function fitNearest(
  given: readonly AnsweredText[],
  { hasLabels }: { readonly hasLabels: boolean },
  controls: FitControls,
): Promise<NearestIndex> {
  if (given.length === 0) throw new TunesmithError("invalid_data", "There are no training rows to copy answers from.");
  const distinct = await withoutCopies(fastShuffle(given, [controls.seed]), new FitTimer(controls));
  const texts = distinct.map(({ row }) => row.text);
  const tfIdf = await fitTfIdf(texts, VOCABULARY, new FitTimer(controls, 0.25));

  // Indexing the rows that are read here cannot be cut short, and takes longer still if they have embeddings.
  const timer = new FitTimer(controls, given[0]?.vectors.length ? 0.15 : 0.4);
  const ngrams: SparseVector[] = [];
  for (const text of texts) {
    if (ngrams.length >= MIN_ROWS_READ && timer.isOutOfTime) break;
    ngrams.push(tfIdf.vector(text));
    if (timer.isOver) await timer.next();
  }
  const rows = distinct.slice(0, ngrams.length).map(({ row }) => row);
  const copies = Float32Array.from(distinct.slice(0, rows.length), ({ count }) => count);
  const means = await meanVectors(rows, timer);
  const postings = await buildInvertedIndex(ngrams, tfIdf.size, timer);
  const embeddings = await buildVectorIndex(rows, means, timer);

  const positions = new Map<string, number>();
  const counts: number[] = [];
  const rowTargets = Float32Array.from(rows, ({ target }, row) => {
    const at = positions.get(target) ?? positions.size;
    positions.set(target, at);
    counts[at] = (counts[at] ?? 0) + (copies[row] as number);
    return at;
  });
  const offsets = classOffsets(new Float32Array(counts), false);

  const usual = { embeddingWeight: means.length > 0 ? USUAL_EMBEDDING_WEIGHT : 0, sharpness: USUAL_SHARPNESS };
  const search = new RowSearch(tfIdf, postings, embeddings, rows.length);
  const leftOut = await leaveOut(rows, search, usual, new FitTimer(controls, 0.5));
  const settings = await bestSettings(leftOut, { rows, copies, hasLabels, usual }, new FitTimer(controls, 0.5));

  const scoresOf = ({ target, matches }: LeftOutRow): HeldOutScores => {
    const voters = mostSimilarFirst(matches, settings.embeddingWeight).slice(0, VOTERS);
    const classes = voters.map(({ row }) => rowTargets[row] as number);
    const own = positions.get(target) as number;
    const scores = classScores(votesOf(voters, copies, settings), classes, counts.length);
    return { scores, classes: counts[own] === 1 ? [] : [own] };
  };
  const problem = { rows: hasLabels ? leftOut.map(scoresOf) : [], offsets, multiLabel: false, usualSlope: 1 };
  const calibration = await calibrate(problem, new FitTimer(controls, 0.5));

  return new NearestIndex({
    config: {
      version: 1,
      texts: texts.slice(0, rows.length),
      targets: [...positions.keys()],
      ngrams: tfIdf.settings,
      embeddingWidths: means.map(({ length }) => length),
      ...settings,
      ...(hasLabels && { calibration }),
    },
    tensors: {
      ...tfIdf.tensors,
      ...postings.tensors,
      ...embeddings.tensors,
      row_targets: vectorOf(rowTargets),
      row_copies: vectorOf(copies),
      target_offsets: vectorOf(offsets),
    },
  });
}

async function withoutCopies(
  rows: readonly AnsweredText[],
  timer: FitTimer,
): Promise<{ row: AnsweredText; count: number }[]> {
  const distinct = new Map<string, { row: AnsweredText; count: number }>();
  for (const row of rows) {
    const key = `${row.text.length} ${row.text}${row.target}`;
    const first = distinct.get(key);
    if (first) first.count++;
    else distinct.set(key, { row, count: 1 });
    if (timer.isOver) await timer.next();
  }
  return [...distinct.values()];
}

async function leaveOut(
  rows: readonly AnsweredText[],
  search: RowSearch,
  { embeddingWeight }: VoteSettings,
  timer: FitTimer,
): Promise<LeftOutRow[]> {
  const leftOut: LeftOutRow[] = [];
  for (const query of rows.slice(0, MAX_LEFT_OUT)) {
    if (timer.isOutOfTime) break;
    const text = normalizeForComparison(query.text);
    const shortlist = search.shortlist(query, embeddingWeight, SHORTLIST_SIZE);
    const ownCosine = Math.max(...shortlist.map(({ ngramCosine }) => ngramCosine));
    // Texts may be long, so only those with nearly the query's own cosine are compared with it.
    const matches = shortlist.filter(
      ({ row, ngramCosine }) =>
        ngramCosine < 0.99 * ownCosine || normalizeForComparison((rows[row] as AnsweredText).text) !== text,
    );
    if (matches.length > 0) leftOut.push({ target: query.target, matches: mostSimilarFirst(matches, embeddingWeight) });
    if (timer.isOver) await timer.next();
  }
  return leftOut;
}

/** The settings whose votes get the best Brier score, in which two targets count as equal as far as they agree. */
async function bestSettings(
  leftOut: readonly LeftOutRow[],
  task: { rows: readonly AnsweredText[]; copies: Float32Array; hasLabels: boolean; usual: VoteSettings },
  timer: FitTimer,
): Promise<VoteSettings> {
  const weights = task.usual.embeddingWeight > 0 ? EMBEDDING_WEIGHTS : [0];
  const choices = weights.flatMap((embeddingWeight) =>
    SHARPNESSES.map((sharpness) => ({ embeddingWeight, sharpness })),
  );
  const totals = choices.map(() => 0);
  let scored = 0;
  for (const { target, matches } of leftOut) {
    if (timer.isOutOfTime) break;
    const voters = matches.slice(0, VOTERS);
    const targets = voters.map(({ row }) => (task.rows[row] as AnsweredText).target);
    const agreement = agreementOf([...targets, target], task.hasLabels);
    for (const [at, choice] of choices.entries()) {
      const votes = votesOf(voters, task.copies, choice);
      const support = supportOf(agreement, votes);
      const amongVoters = votes.reduce((sum, vote, i) => sum + vote * (support[i] as number), 0);
      totals[at] = (totals[at] as number) + 2 * (support[voters.length] as number) - amongVoters;
    }
    scored++;
    if (timer.isOver) await timer.next();
  }
  return scored < MIN_LEFT_OUT ? task.usual : (choices[indexOfLargest(totals)] as VoteSettings);
}
