import { vectorOf } from "../../analysis/nd-array.ts";
import {
  type Calibration,
  calibrate,
  classOffsets,
  expectedCalibrationError,
  indexOfLargest,
  logitsOf,
  probabilitiesOf,
} from "../calibration.ts";
import { FitTimer } from "../fit-timer.ts";
import type { FitControls } from "../predictor.ts";
import { Classifier, type ClassifierTensors } from "./classifier.ts";
import { classCounts, rowsOutside, type ScoredRow, scoreFold, splitIntoFolds } from "./folds.ts";
import type { LinearHead } from "./linear-head.ts";
import { fitReplyShifts } from "./reply-shifts.ts";
import { Svm } from "./svm.ts";
import { type LabelledText, readTrainingSet, type TrainingSet } from "./training-set.ts";

export interface ClassifierOptions {
  /** Whether a row may have any number of labels. The reply is then a JSON list. */
  readonly multiLabel: boolean;
  /** Whether the metric is macro F1, for which a rare class counts as much as a common one. */
  readonly balanced: boolean;
}

const COST = 0.5;
const ROUNDS = 2;
/** Folds are held out, one after another, until this many rows have been scored. */
const ENOUGH_HELD_OUT = 1000;
const LARGEST_FOLD = 2000;

/** Fits a classifier on all the rows, with probabilities that are calibrated on rows held out from earlier fits. */
export async function fitClassifier(
  rows: readonly LabelledText[],
  { multiLabel, balanced }: ClassifierOptions,
  controls: FitControls,
): Promise<Classifier> {
  const set = await readTrainingSet(rows, multiLabel, controls);
  const { svm, heldOut } = await crossValidate(set, controls);

  const timer = new FitTimer(controls, 0.3);
  const counts = classCounts(set.rows, set.labels.length);
  const offsets = classOffsets(counts, multiLabel);
  const calibration = await calibrate({ rows: heldOut, offsets, multiLabel, usualSlope: 4 }, timer);
  const logits: Float64Array[] = [];
  const topClasses: { probability: number; isRight: boolean }[] = [];
  for (const { scores, classes } of heldOut) {
    logits.push(logitsOf(scores, offsets, calibration));
    const probabilities = probabilitiesOf(logits.at(-1) as Float64Array, multiLabel, calibration.noise);
    const top = indexOfLargest(probabilities);
    topClasses.push({ probability: probabilities[top] as number, isRight: classes.includes(top) });
    if (timer.isOver) await timer.next();
  }
  const rule = { multiLabel, allowsNoLabel: rows.some(({ labels }) => labels.length === 0) };
  const shifts = await fitReplyShifts(logits, counts, { ...rule, balanced, noise: calibration.noise }, timer);

  await svm.train(set.rows, ROUNDS, new FitTimer(controls, 0.9));
  const weights = await calibratedWeights(svm.head, set, offsets, calibration, new FitTimer(controls));
  return new Classifier({
    config: {
      version: 1,
      labels: [...set.labels],
      ...rule,
      noise: calibration.noise,
      ngrams: set.tfIdf.settings,
      embeddingWidths: set.embeddings.map(({ mean }) => mean.length),
      ...(heldOut.length > 0 && { calibrationError: expectedCalibrationError(topClasses) }),
    },
    tensors: { ...set.tfIdf.tensors, ...weights, reply_shifts: vectorOf(shifts) },
  });
}

/** Returns scores of held-out rows, and the last SVM, from which the fit on all the rows can start. */
async function crossValidate(set: TrainingSet, controls: FitControls): Promise<{ svm: Svm; heldOut: ScoredRow[] }> {
  const timer = new FitTimer(controls, 0.7);
  const folds = await splitIntoFolds(set.rows, Math.max(8, Math.ceil(set.rows.length / LARGEST_FOLD)), timer);
  const heldOut: ScoredRow[] = [];
  let svm: Svm | undefined;
  for (const fold of folds.length > 1 ? folds : []) {
    if (heldOut.length >= ENOUGH_HELD_OUT || timer.isOutOfTime) break;
    const others = rowsOutside(fold, set.rows);
    svm = new Svm(set, COST, controls.seed);
    await svm.train(others, ROUNDS, new FitTimer(controls, 0.55));
    heldOut.push(...(await scoreFold(svm, fold.slice(0, LARGEST_FOLD), others, new FitTimer(controls, 0.3))));
  }
  return { svm: svm ?? new Svm(set, COST, controls.seed), heldOut };
}

/** Folds the calibration, and the centring and scaling of the embeddings, into the weights. It changes the head. */
async function calibratedWeights(
  { ngramWeights, denseWeights, bias }: LinearHead,
  { embeddings, denseWidth, tfIdf }: TrainingSet,
  offsets: Float32Array,
  { slope, offsetWeight }: Calibration,
  timer: FitTimer,
): Promise<Pick<ClassifierTensors, "ngram_weights" | "embedding_weights" | "bias">> {
  for (let start = 0; start < ngramWeights.length; start += 65_536) {
    const end = Math.min(start + 65_536, ngramWeights.length);
    for (let i = start; i < end; i++) ngramWeights[i] = slope * (ngramWeights[i] as number);
    if (timer.isOver) await timer.next();
  }
  const embeddingWeights = new Float32Array(denseWeights.length);
  const biases = new Float32Array(bias.length);
  for (let c = 0, at = 0; c < bias.length; c++) {
    let sum = slope * (bias[c] as number) + offsetWeight * (offsets[c] as number);
    for (const { mean, scale } of embeddings) {
      for (let i = 0; i < mean.length; i++, at++) {
        embeddingWeights[at] = slope * scale * (denseWeights[at] as number);
        sum -= (embeddingWeights[at] as number) * (mean[i] as number);
      }
    }
    biases[c] = sum;
    if (timer.isOver) await timer.next();
  }
  return {
    ngram_weights: { data: ngramWeights, dims: [tfIdf.size, bias.length] },
    embedding_weights: { data: embeddingWeights, dims: [bias.length, denseWidth] },
    bias: vectorOf(biases),
  };
}
