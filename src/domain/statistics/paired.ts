import { z } from "zod";
import { yieldToRequests } from "../event-loop.ts";
import { intervalSchema } from "../runs/results.ts";
import { bootstrap } from "./bootstrap.ts";
import { type Interval, isPassOrFail } from "./intervals.ts";
import { mcnemar, passRateDifferenceInterval } from "./mcnemar.ts";
import { meanOf } from "./moments.ts";

export const pairedTestSchema = z.object({
  n: z.int().describe("Rows that both runs scored. Every other figure is of these rows alone"),
  baseline_mean: z.number().nullable(),
  candidate_mean: z.number().nullable(),
  delta: z.number().nullable().describe("Candidate minus baseline. Null when n is 0"),
  ci95: intervalSchema.nullable().describe("Of delta"),
  p_value: z.number().nullable().describe("Two-sided"),
  test: z.enum(["mcnemar", "bootstrap"]).nullable().describe("Exact McNemar if every score is 0 or 1"),
  improved: z.int(),
  regressed: z.int(),
});
export type PairedTestResult = z.infer<typeof pairedTestSchema>;

/** Below this many changed rows, resampling them says too little about the changes that were not seen. */
const FEW_CHANGES = 20;
/** Relative. The same scores, averaged in another order, can differ in their last bits. */
const ROUNDING = 1e-12;

export const UNTESTED = {
  baseline_mean: null,
  candidate_mean: null,
  delta: null,
  ci95: null,
  p_value: null,
  test: null,
};

/** 0 if either score is NaN. */
export function scoreChange(baseline: number, candidate: number): number {
  const change = candidate - baseline;
  return Math.abs(change) > ROUNDING * Math.abs(baseline) ? change : 0;
}

/** Takes the same rows' scores in two runs. Higher is better. */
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
  // As for flips, imagine one more change each way: the largest seen, or failing that the scores' whole range.
  const step = largest([changes], Math.abs) || largest(scores, (score) => score) + largest(scores, (score) => -score);
  const extended = new Float64Array(changes.length + 2);
  extended.set(changes);
  extended.set([step, -step], changes.length);
  const { ci95, p_value } = await bootstrap(extended);
  // No split of so few changes is rarer than all of them falling one way.
  return { ci95, p_value: Math.max(p_value, mcnemar(changed, 0)) };
}

function largest(lists: readonly Float64Array[], measure: (value: number) => number): number {
  return Math.max(
    ...lists.map((list) => list.reduce((most, value) => Math.max(most, measure(value)), Number.NEGATIVE_INFINITY)),
  );
}
