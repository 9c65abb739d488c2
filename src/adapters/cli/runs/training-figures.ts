import type { TrainingResult } from "../../../domain/runs/results.ts";
import type { StepMetrics } from "../../../domain/runs/run.ts";
import { formatPercent } from "../../../domain/text/quantities.ts";
import type { DpoResult } from "../../../domain/training/dpo-spec.ts";
import type { DistillResult } from "../../../domain/training/rl/distill-spec.ts";
import type { GrpoResult } from "../../../domain/training/rl/grpo-spec.ts";

/** One with no value is left out. */
type Figure = readonly [name: string, value: string | undefined];

interface Figures {
  /** The metric to watch while the run goes on. */
  readonly headline: readonly [name: string, metric: string];
  readonly result: (result: never) => Figure[];
}

const fixed = (value: number | null): string | undefined => value?.toFixed(4);
const share = (value: number | null): string | undefined => (value === null ? undefined : formatPercent(value));

const FIGURES: Readonly<Record<string, Figures>> = {
  sft: {
    headline: ["loss", "train_mean_nll"],
    result: ({ train_mean_nll, test_nll, best, stopped_early: stop }: TrainingResult) => [
      ["last batch's loss", fixed(train_mean_nll)],
      ["held-out loss", fixed(test_nll)],
      ["best", best && `${best.model}, after ${best.step} steps: ${fixed(best.test_nll)}`],
      ["stopped early", stop && `after ${stop.step} of ${stop.planned_steps} steps`],
      ["because", stop?.reason],
    ],
  },
  dpo: {
    headline: ["loss", "dpo_loss"],
    result: ({ dpo_loss, test_dpo_loss, test_accuracy }: DpoResult) => [
      ["last batch's loss", fixed(dpo_loss)],
      ["held-out loss", fixed(test_dpo_loss)],
      ["held-out accuracy", share(test_accuracy)],
    ],
  },
  grpo: {
    headline: ["reward", "env/all/reward/total"],
    result: ({ reward, test_reward }: GrpoResult) => [
      ["last batch's reward", fixed(reward)],
      ["held-out reward", fixed(test_reward)],
    ],
  },
  distill: {
    headline: ["KL", "teacher_kl"],
    result: ({ teacher_kl, initial_test_teacher_kl, test_teacher_kl }: DistillResult) => [
      ["last batch's KL", fixed(teacher_kl)],
      ["held-out KL before", fixed(initial_test_teacher_kl)],
      ["held-out KL after", fixed(test_teacher_kl)],
    ],
  },
};

/** For the progress line, such as `reward 0.250`. */
export function headline(kind: string, metrics: StepMetrics): string | undefined {
  const [name, metric = ""] = FIGURES[kind]?.headline ?? [];
  const value = metrics[metric];
  return typeof value === "number" ? `${name} ${value.toFixed(3)}` : undefined;
}

export function trainingRows(kind: string, result: Readonly<Record<string, unknown>>): unknown[][] {
  const figures = FIGURES[kind]?.result(result as never) ?? [];
  return [["model", result.model], ["steps", result.steps], ...figures].flatMap(([name, value]) =>
    value === undefined ? [] : [[name, value]],
  );
}
