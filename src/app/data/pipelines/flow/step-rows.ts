import type { FlowingRow, Row } from "../../../../domain/data/pipelines/row.ts";
import {
  type Answer,
  Filtered,
  Keyed,
  type RowContext,
  type RowOutcome,
  type RowStep,
  type SetStep,
} from "../../../../domain/data/pipelines/steps/step.ts";
import { definitionOf, type StepSpec } from "../../../../domain/data/pipelines/steps/steps.ts";
import { hasCode } from "../../../../domain/errors.ts";
import { digest } from "../digest.ts";
import type { Caller, Errand } from "./caller.ts";

export function labelOf(step: StepSpec, index: number): string {
  return `steps[${index}] ${step.type}`;
}

export function asksModels(step: StepSpec): boolean {
  return Boolean(definitionOf(step).models?.(step).length);
}

/** Takes one row through a step. A row that is already out passes untouched, to be listed at the end. */
export async function stepRow(
  row: FlowingRow,
  { label, work }: { label: string; work: RowStep },
  caller: Caller,
  errand: Errand,
): Promise<FlowingRow[]> {
  if (row.status !== "written") return [row];
  const { signal } = errand;
  const asker = { ...errand, step: label, row: row.id, calls: [...row.calls] };
  const asked: Promise<Answer>[] = [];
  const ask: RowContext["ask"] = (...question) => {
    const answer = caller.ask(asker, ...question);
    asked.push(answer);
    return answer;
  };
  const withCalls = { ...row, calls: asker.calls };
  try {
    return rowsFrom(await work({ id: row.id, values: row.values }, { ask, signal }), withCalls, label);
  } catch (error) {
    if (!hasCode(error, "invalid_data")) throw error;
    return [{ ...withCalls, status: "failed", step: label, reason: error.message }];
  } finally {
    // When one of several calls fails the row, the others are still paid for, so they are recorded too.
    await Promise.allSettled(asked);
  }
}

function rowsFrom(outcome: RowOutcome, row: FlowingRow, step: string): FlowingRow[] {
  if (outcome instanceof Filtered) return [{ ...row, status: "filtered", step, reason: outcome.reason }];
  if (outcome instanceof Keyed) return keyedRows(outcome, row);
  if (!isList(outcome)) return [{ ...row, values: outcome }];
  if (outcome.length === 0) return [{ ...row, status: "filtered", step, reason: "The step made no rows from it." }];
  return outcome.map((values, ordinal) => ({ ...row, id: `${row.id}.${ordinal}`, parent: row.id, values }));
}

function keyedRows({ column, children }: Keyed, row: FlowingRow): FlowingRow[] {
  const copies = new Map<unknown, number>();
  return children.map((values) => {
    const copy = copies.get(values[column]) ?? 0;
    copies.set(values[column], copy + 1);
    return { ...row, id: `${row.id}.${digest([values[column], copy])}`, parent: row.id, values };
  });
}

const isList: (outcome: RowOutcome) => outcome is readonly Row["values"][] = Array.isArray;

/** Takes all the rows through a step that must see them together. */
export async function* stepSet(
  spool: () => Promise<() => AsyncIterable<FlowingRow>>,
  { label, work }: { label: string; work: SetStep },
  signal: AbortSignal,
): AsyncGenerator<FlowingRow> {
  const spooled = await spool();
  const reasons = await work(async function* () {
    for await (const { id, values, status } of spooled()) {
      signal.throwIfAborted();
      if (status === "written") yield { id, values };
    }
  });
  for await (const row of spooled()) {
    const reason = reasons.get(row.id);
    yield reason === undefined ? row : { ...row, status: "filtered", step: label, reason };
  }
}
