import { z } from "zod";
import { TimeSlice, yieldToRequests } from "../event-loop.ts";
import { Pcg64 } from "../random.ts";
import { intervalSchema } from "../runs/results.ts";
import { student95, Z_95 } from "./distributions.ts";
import { type ConfidenceInterval, isPassOrFail } from "./intervals.ts";
import type { JackknifeEstimate } from "./jackknife.ts";
import { mcnemar, passRateDifferenceInterval } from "./mcnemar.ts";
import { meanOf, standardError, sum, sumOfSquares } from "./moments.ts";

export const pairedTestSchema = z.object({
  n: z.int().describe("The number of rows that both runs scored. The other figures cover only these rows"),
  baseline_mean: z.number().nullable(),
  candidate_mean: z.number().nullable(),
  delta: z.number().nullable().describe("Candidate minus baseline. Null when n is 0"),
  ci95: intervalSchema.nullable().describe("The 95% confidence interval of delta"),
  p_value: z.number().nullable().describe("The two-sided p-value"),
  test: z.enum(["mcnemar", "bootstrap"]).nullable().describe("Exact McNemar for a mean of scores that are all 0 or 1"),
  improved: z.int(),
  regressed: z.int(),
});
export type PairedTestResult = z.infer<typeof pairedTestSchema>;

/** With fewer changed rows than this, the plain bootstrap understates the uncertainty. */
const FEW_CHANGES = 20;
/** A smaller relative change is rounding error, such as comes from averaging the same scores in another order. */
const ROUNDING = 1e-12;

export const UNTESTED = {
  baseline_mean: null,
  candidate_mean: null,
  delta: null,
  ci95: null,
  p_value: null,
  test: null,
};

/** The candidate's score minus the baseline's. Returns 0 for a rounding error, or if either score is NaN. */
export function scoreChange(baseline: number, candidate: number): number {
  const change = candidate - baseline;
  return Math.abs(change) > ROUNDING * Math.abs(baseline) ? change : 0;
}

/** Tests the difference between two runs' scores on the same rows. A higher score is better. */
export async function pairedTest(baseline: Float64Array, candidate: Float64Array): Promise<PairedTestResult> {
  await yieldToRequests();
  const { changes, improved, regressed } = rowChanges(baseline, candidate);
  const n = changes.length;
  if (n === 0) return { n, ...UNTESTED, improved, regressed };
  await yieldToRequests();
  const scores = [baseline, candidate];
  return {
    n,
    baseline_mean: meanOf(baseline),
    candidate_mean: meanOf(candidate),
    delta: meanOf(changes),
    ...(scores.every((run) => run.every(isPassOrFail))
      ? {
          ci95: passRateDifferenceInterval(improved, regressed, n),
          p_value: mcnemar(improved, regressed),
          test: "mcnemar",
        }
      : { ...(await bootstrapTest(changes, improved + regressed, scores)), test: "bootstrap" }),
    improved,
    regressed,
  };
}

/** A run's own score for each row, and its estimate over all of them. */
interface EstimatedRun {
  readonly values: Float64Array;
  readonly estimate: JackknifeEstimate;
}

/** Tests the difference between two corpus scores, or two means of grouped rows, by resampling their pseudo-values. */
export async function jackknifeTest(baseline: EstimatedRun, candidate: EstimatedRun): Promise<PairedTestResult> {
  await yieldToRequests();
  const { changes: ofRows, improved, regressed } = rowChanges(baseline.values, candidate.values);
  const [before, after] = [baseline.estimate, candidate.estimate];
  const delta = scoreChange(before.value, after.value);
  const differences = rowChanges(before.pseudoValues, after.pseudoValues).changes;
  // The test is of the difference that is reported, so the pseudo-values give only the spread around it.
  const shift = delta - meanOf(differences);
  const changes = differences.map((difference) => difference + shift);
  // A few rows can decide a corpus score however many have changed, so there are always pseudo-observations. They are
  // large enough to give the variance that the changed rows would, if each were as likely to have moved the other way,
  // and are at least what one row of typical weight can do.
  const byChance = sum(ofRows.map((change, row) => (change * (before.weights[row] as number) * changes.length) ** 2));
  const lacking = Math.sqrt(Math.max(0, byChance - sumOfSquares(changes)) / 2);
  const typicalRow = changes.length * sum(before.weights.map((weight) => weight ** 2));
  const step = Math.max(largest([changes], Math.abs), lacking, typicalRow) || 1;
  const { ci95, p_value } = await bootstrap(withPseudoObservations(changes, step));
  // Two scores that differ also differ in their bias, so the interval reaches to the corrected difference too.
  const correction = after.shortfall - before.shortfall;
  return {
    n: baseline.values.length,
    baseline_mean: before.value,
    candidate_mean: after.value,
    delta,
    ci95: [ci95[0] + Math.min(0, correction), ci95[1] + Math.max(0, correction)],
    p_value,
    test: "bootstrap",
    improved,
    regressed,
  };
}

function rowChanges(
  baseline: Float64Array,
  candidate: Float64Array,
): { changes: Float64Array; improved: number; regressed: number } {
  const changes = baseline.map((score, row) => scoreChange(score, candidate[row] as number));
  const improved = changes.reduce((count, change) => count + Number(change > 0), 0);
  const regressed = changes.reduce((count, change) => count + Number(change < 0), 0);
  return { changes, improved, regressed };
}

/** Adds one change of the given size in each direction. */
function withPseudoObservations(changes: Float64Array, step: number): Float64Array {
  const extended = new Float64Array(changes.length + 2);
  extended.set(changes);
  extended.set([step, -step], changes.length);
  return extended;
}

async function bootstrapTest(
  changes: Float64Array,
  changed: number,
  scores: readonly Float64Array[],
): Promise<{ ci95: ConfidenceInterval; p_value: number }> {
  if (changed >= FEW_CHANGES) return bootstrap(changes);
  // Add one pseudo-observation in each direction. Its size is the largest change seen or, if no row changed, the range
  // of the scores.
  const step = largest([changes], Math.abs) || largest(scores, (score) => score) + largest(scores, (score) => -score);
  const { ci95, p_value } = await bootstrap(withPseudoObservations(changes, step));
  // With so few changes, the p-value cannot be lower than the chance that they all go in the same direction.
  return { ci95, p_value: Math.max(p_value, mcnemar(changed, 0)) };
}

function largest(lists: readonly Float64Array[], measure: (value: number) => number): number {
  return Math.max(
    ...lists.map((list) => list.reduce((most, value) => Math.max(most, measure(value)), Number.NEGATIVE_INFINITY)),
  );
}

const RESAMPLES = 9999;
/** Larger samples are summed into this many random blocks before resampling, which bounds the work. */
const MAX_BLOCKS = 2000;

/**
 * The percentile bootstrap interval of the mean of two or more values, with a two-sided test against 0. The result is
 * deterministic and does not depend on the order of the values.
 */
async function bootstrap(values: Float64Array): Promise<{ ci95: ConfidenceInterval; p_value: number }> {
  const random = new Pcg64(0);
  const slice = new TimeSlice();
  await slice.next();
  const sorted = values.slice().sort();
  await slice.next();
  const mean = meanOf(sorted);
  const errors = sorted.map((value) => value - mean);
  const blocks = errors.length > MAX_BLOCKS ? await blockSums(errors, random, slice) : errors;

  // The bootstrap distribution is too narrow for small samples, so it is widened to match Student's t interval
  // (Hesterberg, 2015).
  const resampledError = standardError(blocks) * Math.sqrt(1 - 1 / blocks.length);
  const wantedError = (standardError(sorted) * student95(sorted.length - 1)) / Z_95;
  const scale = resampledError === 0 ? 0 : wantedError / resampledError;
  const means = (await resampledMeans(blocks, random, slice)).map((error) => mean + scale * error);

  const tail = 0.025 * (RESAMPLES + 1);
  const across = Math.min(means.filter((each) => each <= 0).length, means.filter((each) => each >= 0).length);
  return {
    ci95: [means[tail - 1] ?? mean, means[RESAMPLES - tail] ?? mean],
    p_value: Math.min(1, (2 * (across + 1)) / (RESAMPLES + 1)),
  };
}

/** Shuffles the values in place, splits them into `MAX_BLOCKS` blocks, and returns the sum of each block. */
async function blockSums(values: Float64Array, random: Pcg64, slice: TimeSlice): Promise<Float64Array> {
  for (let i = values.length - 1; i > 0; i--) {
    if (slice.isOver) await slice.next();
    const j = random.upTo(i);
    [values[i], values[j]] = [values[j] as number, values[i] as number];
  }
  const sums = new Float64Array(MAX_BLOCKS);
  for (const [i, value] of values.entries()) sums[i % MAX_BLOCKS] = (sums[i % MAX_BLOCKS] ?? 0) + value;
  return sums;
}

/** The resampled means in ascending order. Draws use xorshift32, because PCG64 is too slow for millions of them. */
async function resampledMeans(pool: Float64Array, random: Pcg64, slice: TimeSlice): Promise<Float64Array> {
  const means = new Float64Array(RESAMPLES);
  let seed = random.next32() | 1;
  const resampledMean = (): number => {
    let state = seed;
    let sum = 0;
    for (let draw = 0; draw < pool.length; draw++) {
      state ^= state << 13;
      state ^= state >>> 17;
      state ^= state << 5;
      sum += pool[((state >>> 0) * 2 ** -32 * pool.length) | 0] ?? 0;
    }
    seed = state;
    return sum / pool.length;
  };
  for (let resample = 0; resample < RESAMPLES; resample++) {
    if (slice.isOver) await slice.next();
    means[resample] = resampledMean();
  }
  return means.sort();
}
