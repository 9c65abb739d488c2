import { type Calibration, calibrate, indexOfLargest, logitsOf, probabilitiesOf } from "../calibration.ts";
import { FitTimer } from "../fit-timer.ts";
import type { FitControls } from "../predictor.ts";
import { calibrationProblem, classCounts, rowsOutside, scoreFold, splitIntoFolds } from "./folds.ts";
import { Svm } from "./svm.ts";
import { type LabelledText, readTrainingSet, type TrainingRow } from "./training-set.ts";

/** A row whose label is probably wrong, by the prediction of a classifier that did not see it. */
export interface DoubtedRow {
  /** The row's position among the rows given. */
  readonly index: number;
  /** The most likely other label. With several labels to a row, it is the most likely other set, as a JSON list. */
  readonly likely: string;
  /** The probability of `likely`. */
  readonly probability: number;
  /** The probability of the label, or set of labels, that the row has. */
  readonly given_probability: number;
}

const FOLDS = 4;
/** Lower than a classifier's, so that the wrong labels in the other folds pull less on the weights. */
const COST = 0.1;
const ROUNDS = 1;
/** A fold is scored and calibrated in parts of about this many scores, which bounds the memory. */
const SCORES_AT_ONCE = 4_000_000;

/**
 * Returns the rows whose labels get an out-of-fold probability below one half, most suspect first. A row is not judged
 * if no other fold has its label, or if time runs out before its turn.
 */
export async function findSuspects(
  rows: readonly LabelledText[],
  { multiLabel }: { readonly multiLabel: boolean },
  controls: FitControls,
): Promise<DoubtedRow[]> {
  const set = await readTrainingSet(rows, { multiLabel, withKernel: false }, controls);
  const folds = await splitIntoFolds(set.rows, FOLDS, new FitTimer(controls));
  const partSize = Math.ceil(SCORES_AT_ONCE / set.labels.length);
  const suspects: DoubtedRow[] = [];
  for (const [at, fold] of folds.entries()) {
    const share = 0.95 / (folds.length - at);
    const timer = new FitTimer(controls, share);
    const others = rowsOutside(fold, set.rows);
    const svm = new Svm(set, COST, controls.seed);
    await svm.train(others, ROUNDS, new FitTimer(controls, 0.6 * share));
    const counts = classCounts(others, set.labels.length);
    let calibration: Calibration | undefined;
    for (let start = 0; start < fold.length; start += partSize) {
      const scored = await scoreFold(svm, fold.slice(start, start + partSize), others, timer);
      const problem = calibrationProblem(scored.slice(0, 2000), counts, multiLabel);
      calibration ??= await calibrate(problem, timer);
      for (const { row, scores, classes } of scored) {
        if (classes.length < row.classes.length) continue;
        const probabilities = probabilitiesOf(
          logitsOf(scores, problem.offsets, calibration),
          multiLabel,
          calibration.noise,
        );
        const suspect = (multiLabel ? judgeLabelSet : judgeLabel)(row, probabilities, set.labels);
        if (suspect.given_probability < 0.5) suspects.push(suspect);
        if (timer.isOver) await timer.next();
      }
    }
  }
  const odds = (suspect: DoubtedRow): number => suspect.given_probability / suspect.probability;
  return suspects.sort((a, b) => odds(a) - odds(b) || a.index - b.index);
}

function judgeLabel(
  { index, classes }: TrainingRow,
  probabilities: Float64Array,
  labels: readonly string[],
): DoubtedRow {
  const given = classes[0] as number;
  const other = indexOfLargest(probabilities.with(given, -1));
  return {
    index,
    likely: labels[other] as string,
    probability: probabilities[other] as number,
    given_probability: probabilities[given] as number,
  };
}

function judgeLabelSet(
  { index, classes }: TrainingRow,
  probabilities: Float64Array,
  labels: readonly string[],
): DoubtedRow {
  const doubts = probabilities.map((p, c) => (classes.includes(c) ? 1 - p : p));
  const mostDoubted = indexOfLargest(doubts);
  const isChanged = (c: number): boolean => c === mostDoubted || (doubts[c] as number) > 0.5;
  return {
    index,
    likely: JSON.stringify(labels.filter((_, c) => classes.includes(c) !== isChanged(c))),
    probability: doubts.reduce((product, doubt, c) => product * (isChanged(c) ? doubt : 1 - doubt), 1),
    given_probability: doubts.reduce((product, doubt) => product * (1 - doubt), 1),
  };
}
