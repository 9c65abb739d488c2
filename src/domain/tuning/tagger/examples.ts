import { type Matrix, zeros } from "../../analysis/nd-array.ts";
import { TunesmithError } from "../../errors.ts";
import type { FitTimer } from "../fit-timer.ts";
import { SCORES_PER_FIELD } from "./crf.ts";
import { FEATURES, featureReader } from "./features.ts";
import type { WordBatch } from "./networks.ts";
import { type FieldPlan, sampleOf } from "./plan.ts";
import { spansToTag } from "./values.ts";
import { FeatureCounts, type Vocabulary } from "./vocabulary.ts";
import { type Span, type SplitText, splitText } from "./words.ts";

export interface TaggerInput {
  readonly text: string;
  /** [words, width], with a row for each of `wordsOf(text)`. Either every input has them, or none does. */
  readonly wordVectors?: Matrix | undefined;
}

export type TaggerRow = TaggerInput & { readonly target: object };

/** A network reads a longer text in windows, which keeps each step short. */
export const WINDOW_WORDS = 192;
/** Rows are read until they have this many words, whose features take 140 MB. */
const MAX_WORDS = 600_000;
/** The most weights for features of a word's context, which take 32 MB. */
const MAX_FEATURE_WEIGHTS = 2 ** 23;
const MAX_FEATURES = 200_000;
/** About what an untrained network gives a span. */
const UNREAD_LOG_WEIGHT = -5;
const NO_VECTORS = new Float32Array(0);

export interface WordWindow {
  /** [words, FEATURES] */
  readonly features: Int32Array;
  /** [words, width], as the encoder gave them. */
  readonly vectors: Float32Array;
}

export interface TaggedText extends WordWindow {
  /** For each tagged field, its spans in this window, or undefined if they are not known. */
  readonly spans: readonly (readonly Span[] | undefined)[];
  /**
   * For each field, the log weight that its spans had in each of the text's windows when training last read it. A
   * value may occur in several windows by chance, and these tell which is meant. A short text has none.
   */
  readonly logWeights: readonly Map<TaggedText, number>[] | undefined;
}

export interface ExampleSet {
  readonly examples: readonly TaggedText[];
  readonly vocabulary: Vocabulary;
  /** [2, width]: the mean of each dimension of the word vectors, and the factor that scales its deviation. */
  readonly scaling: Matrix;
}

/** Returns the input's word vectors, after checking that each word has one of this width. */
export function checkedVectors({ wordVectors }: TaggerInput, { words }: SplitText, width: number): Float32Array {
  const [count = 0, given = 0] = wordVectors?.dims ?? [words.length, 0];
  if (count === words.length && (given === width || count === 0)) return wordVectors?.data ?? NO_VECTORS;
  throw new TunesmithError(
    "invalid_data",
    `The tagger needs word vectors of the shape [${words.length}, ${width}] for a text, but has [${count}, ${given}]. ` +
      "Encode every text's words with the same model.",
  );
}

export function batchOf(windows: readonly WordWindow[], { data: scaling, dims: [, width = 0] }: Matrix): WordBatch {
  const lengths = windows.map(({ features }) => features.length / FEATURES);
  const words = lengths.reduce((sum, length) => sum + length, 0);
  const features = new Int32Array(words * FEATURES);
  const vectors = new Float32Array(words * width);
  let word = 0;
  for (const window of windows) {
    features.set(window.features, word * FEATURES);
    vectors.set(window.vectors, word * width);
    word += window.features.length / FEATURES;
  }
  for (let at = 0; at < vectors.length; ) {
    for (let i = 0; i < width; i++, at++)
      vectors[at] = ((vectors[at] as number) - (scaling[i] as number)) * (scaling[width + i] as number);
  }
  return { lengths, features, vectors };
}

/** Finds the rows' features and spans. With many words or little time, it reads a random part of the rows. */
export async function readExamples(
  rows: readonly TaggerRow[],
  fields: FieldPlan["tagged"],
  seed: number,
  timer: FitTimer,
): Promise<ExampleSet> {
  const width = rows.find(({ wordVectors }) => wordVectors?.data.length)?.wordVectors?.dims[1] ?? 0;
  const counts = new FeatureCounts();
  const examples: TaggedText[] = [];
  let words = 0;
  for (const row of sampleOf(rows, rows.length, seed)) {
    if (words >= MAX_WORDS || (words > 0 && timer.isOutOfTime)) break;
    const source = splitText(row.text);
    const vectors = checkedVectors(row, source, width);
    const featuresOf = featureReader(source);
    const spans = fields.map(
      (field) => spansToTag(source, field.valuesOf(row.target), field) ?? (field.hasFallback ? NO_SPANS : undefined),
    );
    const { length } = source.words;
    const size = Math.ceil(length / Math.ceil(length / WINDOW_WORDS));
    const logWeights = size < length ? fields.map(() => new Map<TaggedText, number>()) : undefined;
    for (let start = 0; start < length; start += size) {
      const within = spans.map((ofField) => ofField && spansWithin(ofField, start, start + size));
      const features = featuresOf(start, start + size);
      counts.add(features);
      const own = width > 0 ? vectors.subarray(start * width, (start + size) * width) : NO_VECTORS;
      const example = { features, vectors: own, spans: within, logWeights };
      examples.push(example);
      for (const [field, weights] of logWeights?.entries() ?? [])
        if (within[field]?.length) weights.set(example, UNREAD_LOG_WEIGHT);
      if (timer.isOver) await timer.next();
    }
    words += length;
  }
  const limit = Math.min(MAX_FEATURES, Math.floor(MAX_FEATURE_WEIGHTS / (SCORES_PER_FIELD * fields.length)));
  const vocabulary = counts.vocabulary(limit);
  for (const { features } of examples) {
    vocabulary.toIndices(features);
    if (timer.isOver) await timer.next();
  }
  return { examples, vocabulary, scaling: await scalingOf(examples, width, timer) };
}

const NO_SPANS: readonly Span[] = [];

/** Returns undefined if the window's edge cuts a span, since either label would then teach something false. */
function spansWithin(spans: readonly Span[], start: number, end: number): readonly Span[] | undefined {
  const touched = spans.filter(({ first, last }) => first < end && last >= start);
  if (touched.some(({ first, last }) => first < start || last >= end)) return undefined;
  return touched.length > 0
    ? touched.map(({ first, last }) => ({ first: first - start, last: last - start }))
    : NO_SPANS;
}

/** The standard deviation that each dimension is scaled to, so that the vectors do not outweigh the features. */
const DEVIATION = 0.3;

async function scalingOf(examples: readonly TaggedText[], width: number, timer: FitTimer): Promise<Matrix> {
  const sums = new Float64Array(width);
  const squares = new Float64Array(width);
  let words = 0;
  for (const { vectors } of examples) {
    for (let at = 0; at < vectors.length; words++) {
      for (let i = 0; i < width; i++, at++) {
        sums[i] = (sums[i] as number) + (vectors[at] as number);
        squares[i] = (squares[i] as number) + (vectors[at] as number) ** 2;
      }
    }
    if (words > 20_000) break;
    if (timer.isOver) await timer.next();
  }
  const scaling = zeros(2, width);
  for (let i = 0; i < width; i++) {
    const mean = (sums[i] as number) / words;
    scaling.data[i] = mean;
    scaling.data[width + i] = DEVIATION / Math.sqrt((squares[i] as number) / words - mean ** 2 + 1e-6);
  }
  return scaling;
}
