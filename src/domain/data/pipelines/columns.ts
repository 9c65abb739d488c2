import { applyThinkPolicy } from "../../chat/think-tags.ts";
import { hasCode } from "../../errors.ts";
import { didYouMean } from "../../text/nearest.ts";
import { specError } from "../../validation.ts";
import { faultsOfRow } from "../datasets/findings.ts";
import { pairColumnsSchema, toPairOfChats } from "../datasets/preferences.ts";
import { findColumn, type RowValues } from "../datasets/row.ts";
import { recognisedChat, shapeOfRow } from "../datasets/shapes.ts";
import { definitionOf, type StepSpec } from "./steps/steps.ts";

/** Refuses a step that reads a column which neither the source nor an earlier step gives. */
export function checkStepColumns(steps: readonly StepSpec[], sourceColumns: readonly string[]): void {
  let columns = sourceColumns;
  for (const [index, step] of steps.entries()) {
    const definition = definitionOf(step);
    const missing = definition.needs(step).find((name) => findColumn(name, columns) === undefined);
    if (missing !== undefined) {
      const advice = `${didYouMean(missing, columns)} At this step a row has: ${columns.join(", ")}.`;
      throw specError(`steps[${index}]`, `there is no column "${missing}".${advice}`);
    }
    const added = definition.adds?.(step) ?? [];
    if (added === "unknown") return;
    columns = definition.replaces?.(step) ? added : [...new Set([...columns, ...added])];
  }
}

/** What is wrong with a row whose columns say that it is a chat or a preference pair. */
export function outputFault(values: RowValues): string | undefined {
  const row = { line: 1, values };
  const shape = shapeOfRow(row);
  if (!shape) return undefined;
  try {
    const pair = shape === "preference" ? toPairOfChats(row, pairColumnsSchema.parse({})) : undefined;
    const chats = pair ? [pair.chosen, pair.rejected] : [recognisedChat(row)];
    for (const chat of chats) applyThinkPolicy(chat, "allow");
    return undefined;
  } catch (error) {
    if (!hasCode(error, "invalid_data")) throw error;
    return `It is not a valid ${shape} row: ${faultsOfRow(error, row).join(" ")}`;
  }
}
