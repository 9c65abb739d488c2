import { vectorOf } from "../../analysis/nd-array.ts";
import { calibrate, expectedCalibrationError, indexOfLargest, logitsOf, probabilitiesOf } from "../calibration.ts";
import { FitTimer } from "../fit-timer.ts";
import type { FitControls } from "../predictor.ts";
import { Classifier, type ClassifierTensors } from "./classifier.ts";
import { calibrationProblem, classCounts, rowsOutside, type ScoredRow, scoreFold, splitIntoFolds } from "./folds.ts";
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

/** The SVM's C. From 0.15 to 2 it changed little, on several tasks of 300 to 10,000 rows. */
const COST = 0.5;
const ROUNDS = 2;
/**
 * Folds are held out, one after another, until there are this many rows and this many scores. So a task with few
 * classes, whose fits are cheap, gets more rows, which it needs if one class is rare.
 */
const ENOUGH_HELD_OUT = { rows: 600, scores: 16_000 };
const FOLDS = 8;
const LARGEST_FOLD = 2000;

/** Fits a classifier on all the rows, with probabilities that are calibrated on rows held out from earlier fits. */
export async function fitClassifier(
  rows: readonly LabelledText[],
  { multiLabel, balanced }: ClassifierOptions,
  controls: FitControls,
): Promise<Classifier> {
  const set = await readTrainingSet(rows, { multiLabel, withKernel: true }, controls);
  const { svm, heldOut } = await crossValidate(set, controls);

  const timer = new FitTimer(controls, 0.3);
  const counts = classCounts(set.rows, set.labels.length);
  const problem = calibrationProblem(heldOut, counts, multiLabel);
  const { offsets } = problem;
  const calibration = await calibrate(problem, timer);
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
  return new Classifier({
    config: {
      version: 1,
      labels: [...set.labels],
      ...rule,
      calibration,
      kernelRadius: set.kernel.radius,
      ngrams: set.tfIdf.settings,
      embeddingWidths: set.embeddings.map(({ mean }) => mean.length),
      ...(heldOut.length > 0 && { calibrationError: expectedCalibrationError(topClasses) }),
    },
    tensors: {
      ...set.tfIdf.tensors,
      ...set.kernel.tensors,
      ...weightsOf(svm.head, set),
      label_offsets: vectorOf(offsets),
      reply_shifts: vectorOf(shifts),
    },
  });
}

/** Returns scores of held-out rows, and the last SVM, from which the fit on all the rows can start. */
async function crossValidate(set: TrainingSet, controls: FitControls): Promise<{ svm: Svm; heldOut: ScoredRow[] }> {
  const timer = new FitTimer(controls, 0.7);
  const folds = await splitIntoFolds(set.rows, Math.max(FOLDS, Math.ceil(set.rows.length / LARGEST_FOLD)), timer);
  const enough = Math.max(ENOUGH_HELD_OUT.rows, ENOUGH_HELD_OUT.scores / set.labels.length);
  const heldOut: ScoredRow[] = [];
  let svm: Svm | undefined;
  for (const fold of folds.length > 1 ? folds : []) {
    if (heldOut.length >= enough || timer.isOutOfTime) break;
    const others = rowsOutside(fold, set.rows);
    svm = new Svm(set, COST, controls.seed);
    await svm.train(others, ROUNDS, new FitTimer(controls, 0.55));
    heldOut.push(...(await scoreFold(svm, fold.slice(0, LARGEST_FOLD), others, new FitTimer(controls, 0.3))));
  }
  return { svm: svm ?? new Svm(set, COST, controls.seed), heldOut };
}

/** Folds the centring and scaling of the embeddings into the weights. */
function weightsOf(
  { ngramWeights, kernelWeights, denseWeights, bias }: LinearHead,
  { embeddings, denseWidth, tfIdf, kernel }: TrainingSet,
): Pick<ClassifierTensors, "ngram_weights" | "kernel_weights" | "embedding_weights" | "bias"> {
  const embeddingWeights = new Float32Array(denseWeights.length);
  const biases = new Float32Array(bias.length);
  for (let c = 0, at = 0; c < bias.length; c++) {
    let sum = bias[c] as number;
    for (const { mean, scale } of embeddings) {
      for (let i = 0; i < mean.length; i++, at++) {
        embeddingWeights[at] = scale * (denseWeights[at] as number);
        sum -= (embeddingWeights[at] as number) * (mean[i] as number);
      }
    }
    biases[c] = sum;
  }
  return {
    ngram_weights: { data: ngramWeights, dims: [tfIdf.size, bias.length] },
    kernel_weights: { data: kernelWeights, dims: [kernel.size, bias.length] },
    embedding_weights: { data: embeddingWeights, dims: [bias.length, denseWidth] },
    bias: vectorOf(biases),
  };
}
