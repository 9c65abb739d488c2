import type { EvalSpec } from "../../../../domain/evaluation/eval-spec.ts";
import { withStandingScores } from "../../../../domain/evaluation/missing-scores.ts";
import type { EvalResult } from "../../../../domain/runs/results.ts";
import type { Run } from "../../../../domain/runs/run.ts";

/** A run whose kind is `eval`. */
export interface EvalRun extends Omit<Run, "spec" | "result"> {
  readonly spec: EvalSpec;
  readonly result: EvalResult | null;
}

/** The runs that were put the same questions, and so can be ranked together. */
export interface Task {
  readonly name: string;
  readonly dataset: string;
  readonly runs: EvalRun[];
}

export function taskName({ name, eval: named, dataset }: EvalSpec): string {
  return name ?? named ?? dataset.replace(/@.*/, "");
}

/** In the order of each task's first run. Two versions of a dataset are two tasks. */
export function tasksOf(runs: readonly EvalRun[]): Task[] {
  const tasks = new Map<string, Task>();
  for (const run of runs) {
    const task = { name: taskName(run.spec), dataset: run.spec.dataset };
    const key = JSON.stringify(task);
    tasks.set(key, { ...task, runs: [...(tasks.get(key)?.runs ?? []), run] });
  }
  return [...tasks.values()];
}

export function scorersOf(runs: readonly EvalRun[]): string[] {
  return [...new Set(runs.flatMap(({ result }) => Object.keys(result?.scores ?? {})))];
}

/** The runs that have a score by this scorer which stands, the best first. */
export function ranked(runs: readonly EvalRun[], scorer: string): EvalRun[] {
  const mean = ({ result }: EvalRun): number => result?.scores[scorer]?.mean ?? -Number.MAX_VALUE;
  return runs
    .filter(({ result }) => result && withStandingScores(result).scores[scorer]?.mean != null)
    .sort((a, b) => mean(b) - mean(a));
}
