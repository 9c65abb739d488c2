import type { PipelineResult } from "../../../../domain/data/pipelines/result.ts";
import { isTrainingKind } from "../../../../domain/runs/kind-names.ts";
import type { EvalResult, TrainingResult } from "../../../../domain/runs/results.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { scoreFormatFor } from "../../../../domain/text/quantities.ts";
import { formatMetric } from "./charts/curves.ts";

export const isTraining = ({ kind }: Run): boolean => isTrainingKind(kind);

/** Whether a run can be resumed. An eval or a pipeline that succeeded can be, to retry its failed rows. */
export function canResume({ status, result }: Run): boolean {
  const { failed = 0 } = (result?.counts ?? {}) as { failed?: number };
  return status === "failed" || status === "cancelled" || failed > 0;
}

/** Returns the path of a run's results view, for the run kinds that have one. */
export function resultsPath({ id, kind }: Run): string | undefined {
  if (kind === "eval") return `/evals/${id}`;
  return kind === "analysis" ? `/analysis/${id}` : undefined;
}

const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

export const modelOf = ({ spec }: Run): string | undefined => text(spec.base_model ?? spec.model);

/** Returns a run's dataset as `name@version`. For a pipeline, this is the dataset that it wrote. */
export const datasetOf = ({ spec, result }: Run): string | undefined => text(result?.dataset ?? spec.dataset);

export const noteOf = ({ note, spec }: Run): string | undefined => note ?? text(spec.note);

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
    return Object.entries((result as EvalResult).scores).flatMap(([name, { mean }]): LabelledMetric[] =>
      mean === null ? [] : [[name, scoreFormatFor([mean]).value(mean)]],
    );
  }
  if (kind === "pipeline") {
    const { written, filtered, failed } = (result as PipelineResult).counts;
    return Object.entries({ written, filtered, failed }).map(([name, rows]) => [`rows ${name}`, formatMetric(rows)]);
  }
  const { stopped_early: stop } = result as TrainingResult;
  const figures = Object.entries(TRAINING_METRIC_LABELS).flatMap(([key, name]): LabelledMetric[] => {
    const value = result[key];
    return typeof value === "number" ? [[name, formatMetric(value)]] : [];
  });
  return stop ? [...figures, ["planned steps, stopped early", formatMetric(stop.planned_steps)]] : figures;
}
