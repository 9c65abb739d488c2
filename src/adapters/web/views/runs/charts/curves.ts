import type { StepMetrics } from "../../../../../domain/runs/run.ts";
import type { ChartLine, ChartPoint } from "../../../../drawing/line-chart.ts";

export type MetricsByRun = ReadonlyMap<string, readonly StepMetrics[]>;

/**
 * A chart's title and metrics.
 * Training kinds name their loss differently, so a run uses the first metric that it logs.
 */
export interface MetricChartDefinition {
  readonly title: string;
  readonly metrics: readonly string[];
}

export const CHARTS: readonly MetricChartDefinition[] = [
  { title: "Loss", metrics: ["dpo_loss", "train_mean_nll"] },
  { title: "Held-out perplexity", metrics: ["test/perplexity"] },
  { title: "Reward", metrics: ["env/all/reward/total"] },
  { title: "Reward margin", metrics: ["margin"] },
  { title: "KL to the teacher", metrics: ["teacher_kl"] },
  { title: "Learning rate", metrics: ["learning_rate"] },
  { title: "Gradient norm", metrics: ["grad_norm"] },
];

const heldOutName = (metric: string): string => (metric === "train_mean_nll" ? "test/nll" : `test/${metric}`);

function pointsOf(steps: readonly StepMetrics[], metric: string): ChartPoint[] {
  return steps.filter((each) => each[metric] !== undefined).map((each) => ({ x: each.step, y: each[metric] ?? null }));
}

/** Returns a solid line for each run and a dashed one for its held-out metric. A run has the same colour in every chart. */
export function curvesOf({ metrics }: MetricChartDefinition, histories: MetricsByRun): ChartLine[] {
  return [...histories].flatMap(([id, steps], colour) => {
    const metric = metrics.find((name) => steps.some((each) => each[name] !== undefined));
    if (metric === undefined) return [];
    return [
      { name: id, colour, points: pointsOf(steps, metric) },
      { name: `${id} held-out`, colour, dash: "7 5", points: pointsOf(steps, heldOutName(metric)) },
    ].filter(({ points }) => points.length > 0);
  });
}

/** Returns the names of the metrics in each run's first and last step. */
export function metricNames(histories: MetricsByRun): string[] {
  const names = [...histories.values()].flatMap((steps) => Object.keys({ ...steps[0], ...steps.at(-1) }));
  return [...new Set(names)].filter((name) => name !== "step").sort();
}

export function formatMetric(value: number): string {
  if (Number.isInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(4));
  return Math.abs(rounded) < 0.001 ? rounded.toExponential() : String(rounded);
}

export function formatPoint(point: ChartPoint | undefined): string {
  if (!point) return "–";
  return point.y === null ? "not finite" : formatMetric(point.y);
}

/** Describes a chart for screen readers, such as `Loss: e001 at step 41 is 0.3127`. */
export function describeChart(title: string, lines: readonly ChartLine[]): string {
  const parts = lines.map(({ name, points }) => `${name} at step ${points.at(-1)?.x} is ${formatPoint(points.at(-1))}`);
  return `${title}: ${parts.join("; ")}`;
}
