import { z } from "zod";
import { yieldToRequests } from "../event-loop.ts";
import { intervalSchema } from "../runs/results.ts";
import { bootstrap } from "./bootstrap.ts";
import { type Interval, isPassOrFail } from "./intervals.ts";
import { mcnemar, passRateDifferenceInterval } from "./mcnemar.ts";
import { meanOf } from "./moments.ts";

export const pairedTestSchema = z.object({
  n: z.int().describe("The number of rows that both runs scored. The other figures cover only these rows"),
  baseline_mean: z.number().nullable(),
  candidate_mean: z.number().nullable(),
  delta: z.number().nullable().describe("Candidate minus baseline. Null when n is 0"),
  ci95: intervalSchema.nullable().describe("The 95% confidence interval of delta"),
  p_value: z.number().nullable().describe("The two-sided p-value"),
  test: z.enum(["mcnemar", "bootstrap"]).nullable().describe("Exact McNemar if every score is 0 or 1"),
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
  const changes = baseline.map((score, row) => scoreChange(score, candidate[row] as number));
  const n = changes.length;
  const improved = changes.reduce((count, change) => count + Number(change > 0), 0);
  const regressed = changes.reduce((count, change) => count + Number(change < 0), 0);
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

async function bootstrapTest(
  changes: Float64Array,
  changed: number,
  scores: readonly Float64Array[],
): Promise<{ ci95: Interval; p_value: number }> {
  if (changed >= FEW_CHANGES) return bootstrap(changes);
  // Add one pseudo-observation in each direction. Its size is the largest change seen or, if no row changed, the range
  // of the scores.
  const step = largest([changes], Math.abs) || largest(scores, (score) => score) + largest(scores, (score) => -score);
  const extended = new Float64Array(changes.length + 2);
  extended.set(changes);
  extended.set([step, -step], changes.length);
  const { ci95, p_value } = await bootstrap(extended);
  // With so few changes, the p-value cannot be lower than the chance that they all go in the same direction.
  return { ci95, p_value: Math.max(p_value, mcnemar(changed, 0)) };
}

function largest(lists: readonly Float64Array[], measure: (value: number) => number): number {
  return Math.max(
    ...lists.map((list) => list.reduce((most, value) => Math.max(most, measure(value)), Number.NEGATIVE_INFINITY)),
  );
}
