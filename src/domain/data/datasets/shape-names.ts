import { findColumn } from "./row.ts";

/**
 * The common row shapes that need no `columns` setting, each with the columns that identify it, in the order they are
 * tried. This is kept apart from the code that reads the shapes, so that the web page can import it without zod.
 */
export const SHAPE_COLUMNS = {
  "OpenAI chat": ["messages"],
  ShareGPT: ["conversations"],
  preference: ["chosen", "rejected"],
  "OpenAI preference": ["preferred_output", "non_preferred_output"],
  "LLaMA-Factory preference": ["chosen_messages", "rejected_messages"],
  Alpaca: ["instruction", "output"],
  "prompt and completion": ["prompt", "completion"],
  Dolly: ["instruction", "response"],
  "query and response": ["query", "response"],
  "ms-swift conversation": ["conversation"],
} as const;
export type RowShapeName = keyof typeof SHAPE_COLUMNS;

export function recognisedShape(available: readonly string[]): RowShapeName | undefined {
  const names = Object.keys(SHAPE_COLUMNS) as RowShapeName[];
  return names.find((name) => SHAPE_COLUMNS[name].every((column) => findColumn(column, available) !== undefined));
}
