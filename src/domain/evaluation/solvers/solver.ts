import type { z } from "zod";
import { type Message, type Tool, textOf } from "../../chat/message.ts";
import { lineError, type SourceRow } from "../../data/datasets/row.ts";
import { fillTemplate } from "../../data/datasets/row-template.ts";
import type { SearchFunction } from "../../data/retrieval/search.ts";
import type { EvalColumns } from "../eval-columns.ts";

/** One row on its way to an answer. A solver returns a changed copy. */
export interface TaskState {
  /** The row's own words, before any solver. */
  readonly question: string;
  /** The conversation so far. It is answered once it ends in an assistant message. */
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** Any one of them is right. Empty when the row has none. */
  readonly targets: readonly string[];
  /** In the order that the model sees. */
  readonly choices: readonly string[];
  readonly row: SourceRow;
  /** From the run's seed and the row, so that every model and repeat is asked the same thing. */
  readonly seed: readonly number[];
}

/** Asks the model, and appends its reply without the reasoning. */
export type Generate = (state: TaskState) => Promise<TaskState>;

export type Solver = (state: TaskState, generate: Generate) => TaskState | Promise<TaskState>;

/** What solvers need from outside the domain. */
export interface SolverTools {
  /** The functions of a project eval's module, by their place in its `solvers`. */
  readonly customSolvers?: ReadonlyMap<number, Solver>;
  readonly search: SearchFunction;
  /** A seeded sample of a dataset's rows, by default the eval's own, worded as the eval's questions are. */
  examples(source: { dataset?: string; columns?: EvalColumns }, count: number): Promise<TaskState[]>;
}

export interface SolverDefinition<Schema extends z.ZodType = z.ZodType> {
  readonly options: Schema;
  /** It words the question, and so words few-shot examples too. */
  readonly wordsQuestion?: true;
  create(options: z.output<Schema>, tools: SolverTools): Solver | Promise<Solver>;
}

/** Infers the type of `options` in `create`. */
export function defineSolver<Schema extends z.ZodType>(definition: SolverDefinition<Schema>): SolverDefinition<Schema> {
  return definition;
}

/** A solver's `own` names come before the row's columns. */
export function fill(template: string, { row }: TaskState, own: Readonly<Record<string, string>> = {}): string {
  const values = { ...own, ...row.values, ...own };
  return fillTemplate(template, values, (fault) => lineError(row.line, `a solver's ${fault}`));
}

/** Rewrites the last user message, which the template gets as `prompt`. */
export function reword(state: TaskState, template: string, own: Readonly<Record<string, string>> = {}): TaskState {
  const at = state.messages.findLastIndex(({ role }) => role === "user");
  const message = state.messages[at];
  if (!message) throw lineError(state.row.line, "there is no user message for a solver to rewrite. Add one.");
  const content = fill(template, state, { prompt: textOf(message), ...own });
  return { ...state, messages: state.messages.with(at, { ...message, content }) };
}

export function say(state: TaskState, role: "user" | "assistant", content: string): TaskState {
  return { ...state, messages: [...state.messages, { role, content }] };
}

/** Asks the model, unless it has had the last word. */
export async function answered(state: TaskState, generate: Generate): Promise<TaskState> {
  return state.messages.at(-1)?.role === "assistant" ? state : generate(state);
}
