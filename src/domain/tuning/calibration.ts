import type { FitTimer } from "./fit-timer.ts";
import type { LabelProbability } from "./predictor.ts";

/** A model's score of each class for a row that it was not fitted on, and the row's true classes. */
export interface HeldOutScores {
  readonly scores: Float32Array;
  /** For a task with one label to a row, this is empty if the model had seen no row of the true class. */
  readonly classes: readonly number[];
}

/** Turns scores into logits, as `slope` × score + `offsetWeight` × the class's offset, and those into probabilities. */
export interface Calibration {
  readonly slope: number;
  readonly offsetWeight: number;
  /**
   * The share of a softmax's probability that is spread evenly over the classes. It accounts for the rows whose labels
   * no score foretells, such as wrong ones, which would otherwise lower the slope for all rows.
   */
  readonly noise: number;
}

type LogitScale = Omit<Calibration, "noise">;

export interface CalibrationProblem {
  readonly rows: readonly HeldOutScores[];
  /** A number for each class, such as the logarithm of its share of the rows. */
  readonly offsets: Float32Array;
  /** Each class then gets a sigmoid of its own. Otherwise the classes share a softmax. */
  readonly multiLabel: boolean;
  /** The slope to stay near if there are few rows. */
  readonly usualSlope: number;
}

/** The offsets that a calibration weighs: a constant for sigmoids, and the logarithms of the counts for a softmax. */
export function classOffsets(counts: Float32Array, multiLabel: boolean): Float32Array {
  return counts.map((count) => (multiLabel ? 3 : Math.log(count + 1) / 3));
}

export function logitsOf(scores: Float32Array, offsets: Float32Array, calibration: LogitScale): Float64Array {
  const logits = new Float64Array(scores.length);
  for (let c = 0; c < scores.length; c++) {
    logits[c] = calibration.slope * (scores[c] as number) + calibration.offsetWeight * (offsets[c] as number);
  }
  return logits;
}

export function probabilitiesOf(logits: Float64Array, multiLabel: boolean, noise: number): Float64Array {
  if (multiLabel) return logits.map((logit) => 1 / (1 + Math.exp(-logit)));
  const top = logits[indexOfLargest(logits)] as number;
  const result = new Float64Array(logits.length);
  let sum = 0;
  for (let c = 0; c < logits.length; c++) {
    result[c] = Math.exp((logits[c] as number) - top);
    sum += result[c] as number;
  }
  for (let c = 0; c < logits.length; c++)
    result[c] = ((1 - noise) * (result[c] as number)) / sum + noise / logits.length;
  return result;
}

export function indexOfLargest(values: ArrayLike<number>): number {
  let best = 0;
  for (let i = 1; i < values.length; i++) if ((values[i] as number) > (values[best] as number)) best = i;
  return best;
}

export function mostLikelyFirst(labels: readonly string[], probabilities: Float64Array): LabelProbability[] {
  return labels
    .map((label, c) => ({ label, probability: probabilities[c] as number }))
    .sort((a, b) => b.probability - a.probability);
}

const MAX_STEPS = 30;
/** A slope must stay above zero, or the calibration would reverse the model's order of the classes. */
const MIN_SLOPE = 1e-3;

/** Minimises the rows' log loss by Newton's method. If time runs out, it returns the best calibration so far. */
export async function calibrate(problem: CalibrationProblem, timer: FitTimer): Promise<Calibration> {
  let best = await lossAt({ slope: problem.usualSlope, offsetWeight: 0 }, problem, timer);
  let stepSize = 1;
  for (let step = 0; step < MAX_STEPS && !timer.isOutOfTime; step++) {
    const { calibration, ds, dw, dss, dsw, dww } = best;
    const slopeChange = Math.max((dsw * dw - dww * ds) / (dss * dww - dsw * dsw), MIN_SLOPE - calibration.slope);
    const weightChange = -(dw + dsw * slopeChange) / dww;
    if (stepSize * -(ds * slopeChange + dw * weightChange) < 0.002) break;
    const slope = calibration.slope + stepSize * slopeChange;
    const offsetWeight = calibration.offsetWeight + stepSize * weightChange;
    const trial = await lossAt({ slope, offsetWeight }, problem, timer);
    if (trial.loss < best.loss) [best, stepSize] = [trial, Math.min(1, 2 * stepSize)];
    else stepSize /= 4;
  }
  return best.calibration;
}

/** A loss, with its first and second derivatives by the slope (s) and by the offsets' weight (w). */
type LossTerms = Record<"loss" | "ds" | "dw" | "dss" | "dsw" | "dww", number>;

/** The loss at this slope and offset weight, and at the noise that suits them best. */
async function lossAt(
  calibration: LogitScale,
  { rows, offsets, multiLabel, usualSlope }: CalibrationProblem,
  timer: FitTimer,
): Promise<LossTerms & { calibration: Calibration }> {
  const rowTerms: LossTerms[] = [];
  for (const row of rows) {
    rowTerms.push(rowLoss(row, offsets, calibration, multiLabel));
    if (timer.isOver) await timer.next();
  }
  const likelihoods = rowTerms.map(({ loss }) => Math.exp(-loss));
  const chance = 1 / offsets.length;
  const noise = multiLabel ? 0 : bestNoise(likelihoods, chance);

  // Gaussian priors keep the parameters finite when the model gets every row right.
  const gap = calibration.slope / usualSlope - 1;
  const weight = calibration.offsetWeight;
  const prior = (gap * gap + weight * weight) / 2 - Math.log(1 - noise);
  const total = { loss: prior, ds: gap / usualSlope, dw: weight, dss: usualSlope ** -2, dsw: 0, dww: 1 };
  for (const [i, terms] of rowTerms.entries()) {
    const mixed = (1 - noise) * (likelihoods[i] as number) + noise * chance;
    // A row pulls on the parameters only as far as its label is not put down to noise.
    const pull = noise > 0 ? 1 - (noise * chance) / mixed : 1;
    total.loss += noise > 0 ? -Math.log(mixed) : terms.loss;
    for (const key of ["ds", "dw", "dss", "dsw", "dww"] as const) total[key] += pull * terms[key];
  }
  return { ...total, calibration: { ...calibration, noise } };
}

/** Bisects on the derivative of the log likelihood, with one more row that is not noise as a prior. */
function bestNoise(likelihoods: readonly number[], chance: number): number {
  let [low, high] = [0, 1];
  for (let step = 0; step < 20; step++) {
    const noise = (low + high) / 2;
    let derivative = -1 / (1 - noise);
    for (const likelihood of likelihoods)
      derivative += (chance - likelihood) / (likelihood + noise * (chance - likelihood));
    if (derivative > 0) low = noise;
    else high = noise;
  }
  return low;
}

function rowLoss(
  { scores, classes }: HeldOutScores,
  offsets: Float32Array,
  calibration: LogitScale,
  multiLabel: boolean,
): LossTerms {
  const probabilities = probabilitiesOf(logitsOf(scores, offsets, calibration), multiLabel, 0);
  // No class is right for a row of an unseen class, so it can only be put down to noise.
  const loss = multiLabel || classes.length > 0 ? 0 : Number.POSITIVE_INFINITY;
  const terms = { loss, ds: 0, dw: 0, dss: 0, dsw: 0, dww: 0 };
  let meanScore = 0;
  let meanOffset = 0;
  for (let c = 0; c < scores.length; c++) {
    const p = probabilities[c] as number;
    const score = scores[c] as number;
    const offset = offsets[c] as number;
    const target = classes.includes(c) ? 1 : 0;
    if (target > 0) terms.loss -= Math.log(p + 1e-300);
    else if (multiLabel) terms.loss -= Math.log(1 - p + 1e-16);
    terms.ds += (p - target) * score;
    terms.dw += (p - target) * offset;
    const curvature = multiLabel ? p * (1 - p) : p;
    terms.dss += curvature * score * score;
    terms.dsw += curvature * score * offset;
    terms.dww += curvature * offset * offset;
    meanScore += p * score;
    meanOffset += p * offset;
  }
  if (!multiLabel) {
    terms.dss -= meanScore * meanScore;
    terms.dsw -= meanScore * meanOffset;
    terms.dww -= meanOffset * meanOffset;
  }
  return terms;
}

const BINS = 10;

/** The mean gap between the top class's probability and how often it is right, over ten bins of equal width. */
export function expectedCalibrationError(rows: readonly { probability: number; isRight: boolean }[]): number {
  const gaps = new Float64Array(BINS);
  for (const { probability, isRight } of rows) {
    const bin = Math.min(BINS - 1, Math.floor(probability * BINS));
    gaps[bin] = (gaps[bin] as number) + probability - Number(isRight);
  }
  return gaps.reduce((sum, gap) => sum + Math.abs(gap), 0) / rows.length;
}
