import { TimeSlice } from "../event-loop.ts";
import { Pcg64 } from "../random.ts";
import { student95, Z_95 } from "./distributions.ts";
import type { Interval } from "./intervals.ts";
import { meanOf, standardError } from "./moments.ts";

const RESAMPLES = 9999;
/** Larger samples are summed into this many random blocks before resampling, which bounds the work. */
const MAX_BLOCKS = 2000;

/**
 * The percentile bootstrap interval of the mean of two or more values, with a two-sided test against 0. The result is
 * deterministic and does not depend on the order of the values.
 */
export async function bootstrap(values: Float64Array): Promise<{ ci95: Interval; p_value: number }> {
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
