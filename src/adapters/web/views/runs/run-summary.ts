import { isTrainingRun } from "../../../../domain/runs/kind-names.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { formatPercent, scoreFormatFor } from "../../../../domain/text/quantities.ts";
import { describePerplexity } from "../../../../domain/training/text/describe-perplexity.ts";
import { metricInWords } from "../../../../domain/tuning/conclusion.ts";
import { formatMetric } from "./charts/curves.ts";

/** Whether a run can be resumed. An eval or a pipeline that succeeded can be, to retry its failed rows. */
export function canResume({ kind, status, result }: Run): boolean {
  if (status === "failed" || status === "cancelled") return true;
  return (kind === "eval" || kind === "pipeline") && result !== null && result.counts.failed > 0;
}

/** Returns the path of a run's results view, for the run kinds that have one. */
export function resultsPath({ id, kind }: Run): string | undefined {
  if (kind === "eval") return `/evals/${id}`;
  return kind === "analysis" ? `/analysis/${id}` : undefined;
}

export function modelOf(run: Run): string | undefined {
  if (isTrainingRun(run)) return run.spec.base_model;
  if (run.kind === "tune") return run.result?.model;
  return run.kind === "pipeline" ? undefined : run.spec.model;
}

/** Returns a run's dataset as `name@version`. For a pipeline, this is the dataset that it wrote. */
export function datasetOf({ kind, spec, result }: Run): string | undefined {
  return (kind === "pipeline" ? result?.dataset : spec.dataset) ?? undefined;
}

export const noteOf = ({ note, spec }: Run): string | undefined => note ?? spec.note;

type LabelledMetric = readonly [name: string, value: string];

/** Labels for the values in a training run's result, by key, with the most informative first. */
const TRAINING_METRIC_LABELS = {
  test_nll: "held-out loss",
  test_dpo_loss: "held-out loss",
  test_accuracy: "held-out accuracy",
  test_reward: "held-out reward",
  test_teacher_kl: "held-out KL",
  train_mean_nll: "last loss",
  dpo_loss: "last loss",
  reward: "last reward",
  teacher_kl: "last KL",
  steps: "steps",
};

/** Returns the main numbers of a run's result, with the most informative first. */
export function resultMetrics({ kind, result }: Run): LabelledMetric[] {
  if (!result || kind === "analysis") return [];
  if (kind === "eval") {
    return Object.entries(result.scores).flatMap(([name, { mean }]): LabelledMetric[] =>
      mean === null ? [] : [[name, scoreFormatFor([mean]).value(mean)]],
    );
  }
  if (kind === "tune") {
    const { winner, metric, test, baseline } = result;
    const scores = new Map([
      [baseline.name, baseline.test],
      [winner, test],
    ]);
    return Array.from(
      scores,
      ([name, { mean }]): LabelledMetric => [`${name}, test ${metricInWords(metric)}`, formatPercent(mean ?? 0)],
    ).reverse();
  }
  if (kind === "pipeline") {
    const { written, filtered, failed } = result.counts;
    return Object.entries({ written, filtered, failed }).map(([name, rows]) => [`rows ${name}`, formatMetric(rows)]);
  }
  const stop = kind === "sft" && result.stopped_early;
  const figures = Object.entries(TRAINING_METRIC_LABELS).flatMap(([key, name]): LabelledMetric[] => {
    const value = result[key];
    return typeof value === "number" ? [[name, formatMetric(value)]] : [];
  });
  if (kind === "sft" && result.perplexity) figures.splice(1, 0, ...describePerplexity(result.perplexity));
  return stop ? [...figures, ["planned steps, stopped early", formatMetric(stop.planned_steps)]] : figures;
}
