import { didYouMean } from "../text/nearest.ts";
import { invalidSpec } from "../validation.ts";
import type { AnalysisCase, CaseField } from "./case.ts";
import type { OutputRef } from "./ops/operation.ts";
import { type OpSpec, operationOf, opName, producersOf } from "./ops/ops.ts";

/** The operations of one run whose outputs a later operation can use. `run` is absent for the current run. */
export interface OperationScope {
  readonly run?: string;
  readonly ops: readonly OpSpec[];
}

export function checkField(field: CaseField, cases: readonly AnalysisCase[]): void {
  const lacking = cases.find((each) => each[field] === undefined);
  if (lacking) {
    const column = `Name its column under \`columns\`${field.endsWith("correct") ? ", or give two `answers`" : ""}.`;
    const advice = lacking.where.startsWith("prompts") ? "Add it to every prompt." : column;
    throw invalidSpec(`needs \`${field}\`, which ${lacking.where} lacks. ${advice}`);
  }
  const uneven = field === "corrupted" && cases.find((each) => each.corrupted?.tokens.length !== each.tokens.length);
  if (!uneven) return;
  throw invalidSpec(
    `compares texts position by position, but ${uneven.where} has ${uneven.tokens.length} tokens and its corrupted text has ` +
      `${uneven.corrupted?.tokens.length}. Swap only words that have equal token counts.`,
  );
}

/** Splits a reference of the form `RUN/NAME` or `NAME`. */
export function parseSource(from: string | undefined): { run?: string; name?: string } {
  const [, run, name = from] = /^([^/]+)\/(.+)$/.exec(from ?? "") ?? [];
  return { run, name };
}

/** Finds the operation that produces an output: the latest match, in the first scope that has one. */
export function findProducer(
  { output, from }: OutputRef,
  scopes: readonly OperationScope[],
): { run?: string; name: string } {
  const { name } = parseSource(from);
  const producers = scopes.flatMap(({ run, ops }) =>
    ops
      .filter((op) => operationOf(op).outputs?.includes(output))
      .map((op) => ({ run, name: opName(op) }))
      .reverse(),
  );
  const producer = producers.find((each) => name === undefined || each.name === name);
  if (producer) return producer;

  const names = producers.map((each) => each.name);
  const adding = ` Add ${producersOf(output).join(" or ")} before it, or set \`from\` to a run that has one.`;
  const lack = name === undefined ? "no operation before it gives one" : `no earlier "${name}" gives one`;
  const advice = names.length === 0 ? adding : didYouMean(name ?? "", names) || ` These do: ${names.join(", ")}.`;
  throw invalidSpec(`needs the output \`${output}\`, and ${lack}.${advice}`);
}
