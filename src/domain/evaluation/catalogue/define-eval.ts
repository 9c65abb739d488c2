import type { RowValues } from "../../data/datasets/row.ts";
import type { Score } from "../../scoring/score.ts";
import type { Answer, ScoreScale } from "../../scoring/scorers/scorer.ts";
import type { Solver } from "../solvers/solver.ts";
import type { EvalSettings, HubSplit } from "./definition.ts";

/** What a custom scorer returns. True counts as 1 and false as 0, and null leaves the sample unscored. */
export type Verdict = boolean | number | null | Score;

/** A scorer written as a function. By default its values range from 0 to 1, and 1 is a pass. */
export interface CustomScorer extends Partial<ScoreScale> {
  /** The score's name in results. */
  readonly name: string;
  readonly score: (answer: Answer, signal: AbortSignal) => Verdict | Promise<Verdict>;
}

type SettingsListItem<Key extends "solvers" | "scorers"> = NonNullable<EvalSettings[Key]>[number];

/** An eval file in `evals/`: the keys of an eval spec, and at most one of `dataset`, `data`, `rows` and `hub`. */
export interface ProjectEval extends Omit<EvalSettings, "solvers" | "scorers"> {
  readonly description?: string;
  /** The path of a data file inside the project, relative to the eval file. */
  readonly data?: string;
  readonly rows?: readonly RowValues[];
  readonly hub?: HubSplit;
  readonly solvers?: readonly (SettingsListItem<"solvers"> | Solver)[];
  readonly scorers?: readonly (SettingsListItem<"scorers"> | CustomScorer)[];
}

/** Type-checks the default export of an eval module, and returns it unchanged. */
export function defineEval(definition: ProjectEval): ProjectEval {
  return definition;
}
