import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { hasCode } from "../../../errors.ts";
import { chatOrTextCell } from "../../datasets/chat-cells.ts";
import { findCell, findColumn, isBlank, type RowValues, textOfCell } from "../../datasets/row.ts";
import { columnSchema, rowFailure } from "./step.ts";

export const keepSchema = z.array(columnSchema).default([]).describe("Other columns to carry over");

/** Returns the text of a cell. Fails the row if the cell is blank. */
export function textIn(values: RowValues, column: string): string {
  const cell = findCell(values, column);
  if (isBlank(cell)) throw rowFailure(`"${column}" is empty.`);
  return textOfCell(cell);
}

/** Reads a cell as messages. A cell of plain text becomes one message with the given role. */
export function messagesIn(values: RowValues, column: string, role: "user" | "assistant"): Message[] {
  try {
    return chatOrTextCell({ line: 0, values }, column, role);
  } catch (error) {
    // A pipeline row has no line number, so the placeholder is removed from the message.
    throw hasCode(error, "invalid_data") ? rowFailure(error.message.replace(/^Line 0: /, "")) : error;
  }
}

/** Sets a cell. If the row already has the column in another letter case, it keeps that spelling. */
export function withCell(values: RowValues, column: string, cell: unknown): RowValues {
  return { ...values, [findColumn(column, Object.keys(values)) ?? column]: cell };
}

export function onlyColumns(values: RowValues, columns: readonly string[]): RowValues {
  return Object.fromEntries(columns.map((column) => [column, findCell(values, column) ?? null]));
}

export function withoutColumn(values: RowValues, column: string): RowValues {
  const found = findColumn(column, Object.keys(values));
  return Object.fromEntries(Object.entries(values).filter(([name]) => name !== found));
}

/** Returns the names that are not undefined, such as the optional columns that a step was given. */
export function definedNames(...columns: readonly (string | undefined)[]): string[] {
  return columns.filter((column) => column !== undefined);
}
