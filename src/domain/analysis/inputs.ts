import { TunesmithError } from "../errors.ts";
import { didYouMean } from "../text/nearest.ts";
import type { Case, CaseField } from "./case.ts";
import type { OutputRef } from "./ops/operation.ts";
import { giversOf, type OpSpec, operationOf, opName } from "./ops/ops.ts";

/** Operations whose outputs are within reach. `run` is absent for those of the run itself. */
export interface Scope {
  readonly run?: string;
  readonly ops: readonly OpSpec[];
}

/** Throws unless every case has the field. */
export function checkField(field: CaseField, cases: readonly Case[]): void {
  const lacking = cases.find((each) => each[field] === undefined);
  if (lacking) {
    const column = `Name its column under \`columns\`${field.endsWith("correct") ? ", or give two `answers`" : ""}.`;
    const advice = lacking.where.startsWith("prompts") ? "Add it to every prompt." : column;
    throw refusal(`needs \`${field}\`, which ${lacking.where} lacks. ${advice}`);
  }
  const uneven = field === "corrupted" && cases.find((each) => each.corrupted?.tokens.length !== each.tokens.length);
  if (!uneven) return;
  throw refusal(
    `pairs positions, but ${uneven.where} has ${uneven.tokens.length} tokens and its corrupted text has ` +
      `${uneven.corrupted?.tokens.length}. Change only words that take as many tokens.`,
  );
}

/** Splits `RUN/NAME`. */
export function parseSource(from: string | undefined): { run?: string; name?: string } {
  const [, run, name = from] = /^([^/]+)\/(.+)$/.exec(from ?? "") ?? [];
  return { run, name };
}

/** The operation that gives an output: the latest that fits, in the first scope that has one. */
export function findGiver({ output, from }: OutputRef, scopes: readonly Scope[]): { run?: string; name: string } {
  const { name } = parseSource(from);
  const givers = scopes.flatMap(({ run, ops }) =>
    ops
      .filter((op) => operationOf(op).outputs?.includes(output))
      .map((op) => ({ run, name: opName(op) }))
      .reverse(),
  );
  const giver = givers.find((each) => name === undefined || each.name === name);
  if (giver) return giver;

  const names = givers.map((each) => each.name);
  const adding = ` Add ${giversOf(output).join(" or ")} before it, or set \`from\` to a run that has one.`;
  const lack = name === undefined ? "no operation before it gives one" : `no earlier "${name}" gives one`;
  const advice = names.length === 0 ? adding : didYouMean(name ?? "", names) || ` These do: ${names.join(", ")}.`;
  throw refusal(`needs the output \`${output}\`, and ${lack}.${advice}`);
}

function refusal(message: string): TunesmithError {
  return new TunesmithError("invalid_spec", message);
}
