import type { Run, StepMetrics } from "./run.ts";

/** A step's metrics as name and value pairs, without those that were not finite. */
export function scalarsOf({ step: _, ...values }: StepMetrics): [string, number][] {
  return Object.entries(values).filter((entry): entry is [string, number] => entry[1] !== null);
}

/**
 * A finished eval's scores and counts as the metrics of a single step, for trackers. Other kinds of run give no steps.
 */
export function scoreSteps(run: Run): StepMetrics[] {
  const data = run.kind === "eval" && run.result;
  if (!data) return [];
  const metrics: StepMetrics = { step: 0 };
  for (const [name, { mean, ci95 }] of Object.entries(data.scores)) {
    metrics[`scores/${name}/mean`] = mean;
    metrics[`scores/${name}/ci95_low`] = ci95?.[0] ?? null;
    metrics[`scores/${name}/ci95_high`] = ci95?.[1] ?? null;
  }
  for (const [name, count] of Object.entries(data.counts)) metrics[`counts/${name}`] = count;
  return [metrics];
}
