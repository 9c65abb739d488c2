import { parseExactJson } from "../../domain/data/datasets/exact-json.ts";
import { lineError, type SourceRow } from "../../domain/data/datasets/row.ts";
import { messageOf, type TunesmithError } from "../../domain/errors.ts";
import { jsonNestsDeeperThan } from "../../domain/text/json.ts";
import type { FormatOptions } from "./format.ts";
import type { TextLine } from "./lines.ts";

export const KEPT_AS_TEXT =
  "Numbers that a 64-bit float would change, such as 007 or a 20-digit id, were kept as text.";

/** A longer row has its depth checked before parsing, since a row of only brackets would take hundreds of megabytes. */
const SHORT_ROW = 65_536;

/** Parses one JSON object. Each row is parsed separately, so that it never gains the keys or types of another row. */
export function parseRow({ line, text }: TextLine, { maxDepth, warn }: FormatOptions): SourceRow {
  if (text.length > SHORT_ROW && jsonNestsDeeperThan(text, maxDepth)) throw tooDeep(line, maxDepth);
  let values: SourceRow["values"];
  try {
    values = parseExactJson(text, () => warn(KEPT_AS_TEXT)) as SourceRow["values"];
  } catch (error) {
    throw lineError(line, `not valid JSON (${messageOf(error)}). A row must be one whole object.`);
  }
  checkDepth({ line, values }, maxDepth);
  return { line, values };
}

export function checkDepth({ line, values }: SourceRow, maxDepth: number): void {
  if (nestsDeeperThan(values, maxDepth)) throw tooDeep(line, maxDepth);
}

function tooDeep(line: number, maxDepth: number): TunesmithError {
  return lineError(line, `the row nests more than ${maxDepth} levels deep. Flatten it.`);
}

function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((child) => nestsDeeperThan(child, depth - 1));
}
