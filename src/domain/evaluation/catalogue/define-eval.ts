import type { RowValues } from "../../data/datasets/row.ts";
import type { Score } from "../../scoring/score.ts";
import type { Answer, ScoreScale } from "../../scoring/scorers/scorer.ts";
import type { Solver } from "../solvers/solver.ts";
import type { EvalSettings, HubSplit } from "./definition.ts";

/** True is 1 and false is 0. Null leaves the sample unscored. */
export type Verdict = boolean | number | null | Score;

/** By default its values run from 0 to 1, and 1 is a pass. */
export interface CustomScorer extends Partial<ScoreScale> {
  /** The score's name in results. */
  readonly name: string;
  readonly score: (answer: Answer, signal: AbortSignal) => Verdict | Promise<Verdict>;
}

type ItemOf<Key extends "solvers" | "scorers"> = NonNullable<EvalSettings[Key]>[number];

/** A file in `evals/`: the keys of an eval spec, and at most one of `dataset`, `data`, `rows` and `hub`. */
export interface ProjectEval extends Omit<EvalSettings, "solvers" | "scorers"> {
  readonly description?: string;
  /** A file inside the project, relative to the eval's own. */
  readonly data?: string;
  readonly rows?: readonly RowValues[];
  readonly hub?: HubSplit;
  readonly solvers?: readonly (ItemOf<"solvers"> | Solver)[];
  readonly scorers?: readonly (ItemOf<"scorers"> | CustomScorer)[];
}

/** Gives a module's default export its types. */
export function defineEval(definition: ProjectEval): ProjectEval {
  return definition;
}
