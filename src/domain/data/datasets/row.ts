import { type ErrorCode, TunesmithError } from "../../errors.ts";
import { didYouMean } from "../../text/nearest.ts";

/** A row's columns as uploaded. */
export type RowValues = Readonly<Record<string, unknown>>;

export interface SourceRow {
  /** Where the row starts in the uploaded file, from 1. In a file without lines, its position. */
  readonly line: number;
  readonly values: RowValues;
}

export function lineError(line: number, message: string, code: ErrorCode = "invalid_data"): TunesmithError {
  return new TunesmithError(code, `Line ${line}: ${message}`, { faults: [{ where: `line ${line}`, message }] });
}

/** An `invalid_data` error that lists several faults of one row. */
export function rowError(line: number, messages: readonly string[]): TunesmithError {
  const faults = messages.map((message) => ({ where: `line ${line}`, message }));
  return new TunesmithError("invalid_data", `Line ${line}: ${messages.join(" ")}`, { faults });
}

/** Normalizes a name for matching, so that "Function Call " equals "function_call". */
export function foldName(name: string): string {
  // Names are folded dozens of times for each row, and most need no change.
  if (/^[a-z_]*$/.test(name)) return name;
  return name
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, "_");
}

/** The column of exactly that name, or else one that differs only in letter case or spaces. */
export function findColumn(name: string, available: readonly string[]): string | undefined {
  if (available.includes(name)) return name;
  const folded = foldName(name);
  return available.find((column) => foldName(column) === folded);
}

/** A row's value in the named column, or undefined if the row has no such column. */
export function findCell(values: RowValues, name: string): unknown {
  const column = findColumn(name, Object.keys(values));
  return column === undefined ? undefined : values[column];
}

export function cellOf({ line, values }: SourceRow, column: string): unknown {
  const value = findCell(values, column);
  if (value !== undefined) return value;
  const suggestion = didYouMean(column, Object.keys(values));
  throw lineError(line, `the row has no "${column}".${suggestion} Add it, or remove the row.`);
}

/** The text of a cell that must not be blank. Other values become their JSON, which is how a model would write them. */
export function cellText(row: SourceRow, column: string): string {
  const value = cellOf(row, column);
  if (isBlank(value)) throw lineError(row.line, `"${column}" is empty. Fill it in, or remove the row.`);
  return textOfCell(value);
}

export function textOfCell(cell: unknown): string {
  return typeof cell === "string" ? cell : cell == null ? "" : JSON.stringify(cell);
}

/** A table has a cell for every column, so a blank cell is treated like a missing key. */
export function isBlank(value: unknown): boolean {
  return value == null || (typeof value === "string" && value.trim() === "");
}

/** False for a blank value and for an empty list or object, even one written as JSON text in a CSV cell. */
export function hasContent(value: unknown): boolean {
  if (typeof value === "string") return !["", "[]", "{}"].includes(value.trim());
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : value != null;
}

/** The first of these columns in which the row has content. */
export function firstFilled({ values }: SourceRow, columns: readonly string[]): string | undefined {
  return columns.find((column) => hasContent(findCell(values, column)));
}

/** A row's value in exactly this column, or null if it has none, as a table export needs. */
export function cellOrNull(values: RowValues, column: string): unknown {
  return Object.hasOwn(values, column) ? values[column] : null;
}
