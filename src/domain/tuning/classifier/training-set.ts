import { dot } from "../../analysis/nd-array.ts";
import { TunesmithError } from "../../errors.ts";
import { endToEnd, meanVectors } from "../embedding-vectors.ts";
import { fastShuffle } from "../fast-shuffle.ts";
import { FitTimer } from "../fit-timer.ts";
import { fitTfIdf, MIN_ROWS_READ, type SparseVector, type TfIdf } from "../ngrams/tf-idf.ts";
import type { EmbeddedText, FitControls } from "../predictor.ts";
import { fitKernel, type Kernel } from "./kernel.ts";
import type { Features } from "./linear-head.ts";

export type LabelledText = EmbeddedText & { readonly labels: readonly string[] };

export interface TrainingRow extends EmbeddedText {
  /** The row's position among the caller's rows. */
  readonly index: number;
  /** Its position in the training set, and so in the kernel. */
  readonly position: number;
  readonly ngrams: SparseVector;
  /** The positions of its labels. */
  readonly classes: readonly number[];
}

const NO_NEIGHBOURS: SparseVector = { ids: new Int32Array(), values: new Float32Array() };

/** The rows that a classifier learns from, in random order, with their features. */
export class TrainingSet {
  private readonly dense: Float64Array;

  constructor(
    readonly rows: readonly TrainingRow[],
    readonly labels: readonly string[],
    readonly multiLabel: boolean,
    readonly tfIdf: TfIdf,
    readonly kernel: Kernel,
    private readonly neighbours: readonly SparseVector[],
    /** An embedding is centred on its model's mean, and then multiplied by its model's scale. */
    readonly embeddings: readonly { readonly mean: Float32Array; readonly scale: number }[],
  ) {
    this.dense = new Float64Array(this.denseWidth);
  }

  get denseWidth(): number {
    return this.embeddings.reduce((sum, { mean }) => sum + mean.length, 0);
  }

  /** The result is valid until the next call. Keeping every row's would triple the memory that embeddings take. */
  featuresOf({ position, ngrams, vectors }: TrainingRow): Features {
    const { dense } = this;
    let at = 0;
    for (const [model, { mean, scale }] of this.embeddings.entries()) {
      const vector = vectors[model] as Float32Array;
      for (let i = 0; i < mean.length; i++) dense[at + i] = scale * ((vector[i] as number) - (mean[i] as number));
      at += mean.length;
    }
    return { ngrams, neighbours: this.neighbours[position] ?? NO_NEIGHBOURS, dense };
  }
}

const CHARACTER_SIZES = [2, 3, 4];
/** The mean squared norm of a row's embeddings together. That of its words is 1, as is that of its character n-grams. */
const EMBEDDING_SQUARES = 2;
const MAX_CLASSES = 10_000;
const MAX_VOCABULARY = 200_000;
/** The n-grams' weights take at most 128 MB, so the vocabulary shrinks as the classes grow. */
const MAX_NGRAM_WEIGHTS = 2 ** 25;

/** If time is short, the set holds only a random part of the rows. */
export async function readTrainingSet(
  given: readonly LabelledText[],
  { multiLabel, withKernel }: { readonly multiLabel: boolean; readonly withKernel: boolean },
  controls: FitControls,
): Promise<TrainingSet> {
  const labels = labelsOf(given, multiLabel);
  const classOf = new Map(labels.map((label, c) => [label, c]));
  const order = fastShuffle([...given.keys()], [controls.seed]);
  const shuffled = order.map((index) => given[index] as LabelledText);
  const vocabulary = {
    characterSizes: CHARACTER_SIZES,
    maxSize: Math.min(MAX_VOCABULARY, Math.floor(MAX_NGRAM_WEIGHTS / labels.length)),
    minTexts: given.length > 2000 ? 2 : 1,
  };
  const texts = shuffled.map(({ text }) => text);
  const tfIdf = await fitTfIdf(texts, vocabulary, new FitTimer(controls, 0.1));

  const timer = new FitTimer(controls, 0.3);
  const means = await meanVectors(shuffled, timer);
  const rows: TrainingRow[] = [];
  for (const [at, { text, vectors, labels }] of shuffled.entries()) {
    if (at >= MIN_ROWS_READ && timer.isOutOfTime) break;
    const classes = [...new Set(labels)].map((label) => classOf.get(label) as number);
    rows.push({ index: order[at] as number, position: at, text, vectors, ngrams: tfIdf.vector(text), classes });
    if (timer.isOver) await timer.next();
  }
  // Unit vectors vary around their mean by 1 - |mean|², which differs greatly from one embedding model to another.
  const embeddings = means.map((mean) => {
    const variance = Math.max(0.05, 1 - dot(mean, mean));
    return { mean, scale: Math.sqrt(EMBEDDING_SQUARES / means.length / variance) };
  });
  const { kernel, neighbours } = await fitKernel(
    withKernel ? rows : [],
    endToEnd(means),
    labels.length,
    new FitTimer(controls, 0.3),
  );
  return new TrainingSet(rows, labels, multiLabel, tfIdf, kernel, neighbours, embeddings);
}

function labelsOf(rows: readonly LabelledText[], multiLabel: boolean): string[] {
  const labels = new Set<string>();
  for (const [index, row] of rows.entries()) {
    if (!multiLabel && row.labels.length !== 1) {
      const message = `Training row ${index + 1} has ${row.labels.length} labels, but this task needs one in each row.`;
      throw new TunesmithError("invalid_data", message);
    }
    for (const label of row.labels) labels.add(label);
  }
  if (labels.size === 0) throw new TunesmithError("invalid_data", "A classifier needs at least one row with a label.");
  if (labels.size > MAX_CLASSES) {
    throw new TunesmithError(
      "too_large",
      `The rows have ${labels.size} different labels, and a classifier takes at most ${MAX_CLASSES}. ` +
        "Check that the target column holds labels, or merge the rare ones.",
    );
  }
  return [...labels].sort();
}
