import type { Message } from "../chat/message.ts";
import { textOf } from "../chat/message.ts";
import { parseIfJson } from "../data/datasets/exact-json.ts";
import type { RowValues, SourceRow } from "../data/datasets/row.ts";
import { findCell, findColumn, isBlank, textOfCell } from "../data/datasets/row.ts";
import { toEvalCase } from "../data/datasets/row-chats.ts";
import type { TaskSettings, TuneSpec } from "./tune-spec.ts";

/** A dataset row as `tune` uses it. */
export interface Example {
  /** The row's position in its dataset. */
  readonly id: number;
  readonly line: number;
  /** The chat that a language model is sent. */
  readonly prompt: readonly Message[];
  /** The prompt as one text, which is what a predictor reads. */
  readonly text: string;
  readonly target: string;
}

/** Reads a row, or returns undefined if its input or its target is blank. */
export function exampleOf(row: SourceRow & { id: number }, columns: TuneSpec["columns"]): Example | undefined {
  if (columns && [columns.input, columns.target].some((name) => isBlank(findCell(row.values, name)))) return undefined;
  const { prompt, target } = toEvalCase(row, { columns });
  if (!target?.trim()) return undefined;
  return { id: row.id, line: row.line, prompt, text: inputText(prompt), target: target.trim() };
}

/** Joins a chat's messages into the text that a predictor reads. A predictor follows no instructions. */
export function inputText(messages: readonly Message[]): string {
  return messages
    .filter(({ role }) => role !== "system")
    .map(textOf)
    .join("\n");
}

/** A row's values with the example's target in place of its own. A row in a known shape becomes an OpenAI chat. */
export function rowOfExample({ prompt, target }: Example, values: RowValues, spec: TuneSpec): RowValues {
  if (spec.columns) return { ...values, [findColumn(spec.columns.target, Object.keys(values)) as string]: target };
  const group = spec.group_by && { [spec.group_by]: findCell(values, spec.group_by) };
  return { messages: [...prompt, { role: "assistant", content: target }], ...group };
}

/** The labels in a target that is a JSON list, or that has `separator` between its labels. */
export function labelsIn(target: string, separator: string | undefined): string[] {
  const list = parseIfJson(target);
  const labels = Array.isArray(list) ? list.map(textOfCell) : separator ? target.split(separator) : [target];
  return labels.map((label) => label.trim()).filter(Boolean);
}

/** An example's classes: its label, its list of labels, or none if the task is not classification. */
export function classesOf(
  { target }: Pick<Example, "target">,
  { task, multi_label, label_separator }: TaskSettings,
): string[] {
  if (task !== "classification") return [];
  return multi_label ? labelsIn(target, label_separator) : [target];
}
