import type { z } from "zod";
import { type Message, type Tool, type ToolCall, textOf } from "../../chat/message.ts";
import { lineError, type SourceRow } from "../../data/datasets/row.ts";
import { fillTemplate } from "../../data/datasets/row-template.ts";
import type { DocumentSearch } from "../../data/retrieval/search.ts";
import type { EvalColumns } from "../eval-columns.ts";

/** The state of one sample as it passes through the solvers. Each solver returns a changed copy. */
export interface TaskState {
  /** The row's original question, before any solver changed it. */
  readonly question: string;
  /** The conversation so far. The sample is answered once the last message is from the assistant. */
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** The accepted answers, of which any one is right. Empty when the row has no target. */
  readonly targets: readonly string[];
  /** The tool calls that the row's own reply makes. */
  readonly targetCalls?: readonly ToolCall[];
  /** A multiple-choice question's options, in the order that the model sees. */
  readonly choices: readonly string[];
  readonly row: SourceRow;
  /** A seed made from the run's seed and the row, so that every model and repeat gets the same prompt. */
  readonly seed: readonly number[];
}

/** Calls the model, and appends its reply without the reasoning. */
export type Generate = (state: TaskState) => Promise<TaskState>;

export type Solver = (state: TaskState, generate: Generate) => TaskState | Promise<TaskState>;

export interface SolverServices {
  /** The solver functions of a project's eval module, by their index in its `solvers`. */
  readonly customSolvers?: ReadonlyMap<number, Solver>;
  readonly search: DocumentSearch;
  /** Draws seeded few-shot examples from a dataset, by default the eval's own, formatted like the eval's questions. */
  examples(source: { dataset?: string; columns?: EvalColumns }, count: number): Promise<TaskState[]>;
}

export interface SolverDefinition<Schema extends z.ZodType = z.ZodType> {
  readonly options: Schema;
  /** Whether the solver formats the question, in which case it is also applied to few-shot examples. */
  readonly formatsQuestion?: true;
  create(options: z.output<Schema>, services: SolverServices): Solver | Promise<Solver>;
}

/** Infers the type of `options` in `create`. */
export function defineSolver<Schema extends z.ZodType>(definition: SolverDefinition<Schema>): SolverDefinition<Schema> {
  return definition;
}

/** Fills a template from the row's columns. Variables in `own` take priority over columns of the same name. */
export function fillFromRow(template: string, { row }: TaskState, own: Readonly<Record<string, string>> = {}): string {
  const values = { ...own, ...row.values, ...own };
  return fillTemplate(template, values, (fault) => lineError(row.line, `a solver's ${fault}`));
}

/** Rewrites the last user message with a template, in which the current text is `{{ prompt }}`. */
export function rewritePrompt(
  state: TaskState,
  template: string,
  own: Readonly<Record<string, string>> = {},
): TaskState {
  const at = state.messages.findLastIndex(({ role }) => role === "user");
  const message = state.messages[at];
  if (!message) throw lineError(state.row.line, "there is no user message for a solver to rewrite. Add one.");
  const content = fillFromRow(template, state, { prompt: textOf(message), ...own });
  return { ...state, messages: state.messages.with(at, { ...message, content }) };
}

export function appendMessage(state: TaskState, role: "user" | "assistant", content: string): TaskState {
  return { ...state, messages: [...state.messages, { role, content }] };
}

/** Calls the model, unless the conversation already ends with its reply. */
export async function generateIfUnanswered(state: TaskState, generate: Generate): Promise<TaskState> {
  return state.messages.at(-1)?.role === "assistant" ? state : generate(state);
}
