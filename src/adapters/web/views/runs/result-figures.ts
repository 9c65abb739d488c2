import type { PipelineResult } from "../../../../domain/data/pipelines/result.ts";
import type { EvalResult, TrainingResult } from "../../../../domain/runs/results.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { scoreFormatFor } from "../../../../domain/text/quantities.ts";
import { figure } from "./charts/curves.ts";

export type Figure = readonly [name: string, value: string];

/** By the key in a training run's result, the most telling first. */
const TRAINING_FIGURES = {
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

/** What a run came to, the most telling figure first. */
export function resultFigures({ kind, result }: Run): Figure[] {
  if (!result || kind === "analysis") return [];
  if (kind === "eval") {
    return Object.entries((result as EvalResult).scores).flatMap(([name, { mean }]): Figure[] =>
      mean === null ? [] : [[name, scoreFormatFor([mean]).value(mean)]],
    );
  }
  if (kind === "pipeline") {
    const { written, filtered, failed } = (result as PipelineResult).counts;
    return Object.entries({ written, filtered, failed }).map(([name, rows]) => [`rows ${name}`, figure(rows)]);
  }
  const { stopped_early: stop } = result as TrainingResult;
  const figures = Object.entries(TRAINING_FIGURES).flatMap(([key, name]): Figure[] => {
    const value = result[key];
    return typeof value === "number" ? [[name, figure(value)]] : [];
  });
  return stop ? [...figures, ["planned steps, stopped early", figure(stop.planned_steps)]] : figures;
}
