import { groupBy } from "../../collections.ts";
import { didYouMean } from "../../text/nearest.ts";
import { formatCount } from "../../text/quantities.ts";
import { specError } from "../../validation.ts";
import { findCell, findColumn, textOfCell } from "../datasets/row.ts";
import { MAX_PROMPT_CHARS } from "../datasets/row-template.ts";
import type { InFlightRow } from "./row.ts";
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

const MAX_COPIED_ROWS = 10_000_000;
/**
 * A step that uses a column at least this often has its prompt length checked against the whole source in advance.
 * Fewer uses are not worth that scan, and a row whose prompt is too long then fails by itself.
 */
const MANY_USES = 10;

/** Refuses, before any work is done, `expand` steps that would multiply into more rows than a run could hold. */
export function checkCopies(steps: readonly StepSpec[], sourceRows: number): void {
  let rows = sourceRows;
  for (const [index, step] of steps.entries()) {
    if (step.type === "sample") rows = Math.min(rows, step.count);
    if (step.type !== "expand" || step.copies === undefined) continue;
    rows *= step.copies;
    if (rows <= MAX_COPIED_ROWS) continue;
    const fault = `this could make ${formatCount(rows)} rows, and the limit is ${formatCount(MAX_COPIED_ROWS)}.`;
    throw specError(`steps[${index}].copies`, `${fault} Make fewer copies, or start from fewer rows.`);
  }
}

export async function checkRepeatedColumns(
  steps: readonly StepSpec[],
  sourceRows: () => AsyncIterable<InFlightRow>,
): Promise<void> {
  const repeated = steps.flatMap((step, index) =>
    Array.from(
      groupBy(definitionOf(step).needs(step), (name) => name),
      ([name, uses]) => ({ index, name, uses: uses.length }),
    ).filter(({ uses }) => uses >= MANY_USES),
  );
  if (repeated.length === 0) return;
  for await (const { source, values } of sourceRows()) {
    for (const { index, name, uses } of repeated) {
      if (uses * textOfCell(findCell(values, name) ?? "").length <= MAX_PROMPT_CHARS) continue;
      const fault = `for ${source}, ${uses} uses of {{ ${name} }} pass the limit of ${formatCount(MAX_PROMPT_CHARS)} characters.`;
      throw specError(`steps[${index}]`, `${fault} Use it fewer times.`);
    }
  }
}
