import type { EvalSpec } from "../../../../domain/evaluation/eval-spec.ts";
import { withoutUnreliableMeans } from "../../../../domain/evaluation/missing-scores.ts";
import type { Run } from "../../../../domain/runs/run.ts";

export type EvalRun = Run<"eval">;

/** The eval runs that share a name and a dataset version, and so can be ranked together. */
export interface EvalTaskRuns {
  readonly name: string;
  readonly dataset: string;
  readonly runs: EvalRun[];
}

export function taskName({ name, eval: named, dataset }: EvalSpec): string {
  return name ?? named ?? dataset.replace(/@.*/, "");
}

/** Groups runs into tasks, in the order of each task's first run. Two versions of a dataset are two tasks. */
export function tasksOf(runs: readonly EvalRun[]): EvalTaskRuns[] {
  const tasks = new Map<string, EvalTaskRuns>();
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

/** Sorts runs by a scorer's mean, best first. Leaves out runs that lack the score or have too many missing samples. */
export function rankRuns(runs: readonly EvalRun[], scorer: string): EvalRun[] {
  const mean = ({ result }: EvalRun): number => result?.scores[scorer]?.mean ?? -Number.MAX_VALUE;
  return runs
    .filter(({ result }) => result && withoutUnreliableMeans(result).scores[scorer]?.mean != null)
    .sort((a, b) => mean(b) - mean(a));
}
