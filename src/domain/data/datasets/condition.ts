import { z } from "zod";
import { isRecord } from "../../collections.ts";
import { findCell, type RowValues, textOfCell } from "./row.ts";

const scalar = z.union([z.string(), z.number(), z.boolean()]);
const column = z.string().min(1).describe("A column, or a dotted path into one, such as `meta.score`");

/** A test on one cell of a row. It takes no patterns or code, so a request cannot make the server run anything. */
export const conditionSchema = z.discriminatedUnion("op", [
  z.strictObject({ column, op: z.enum(["=", "!="]), value: scalar }),
  z.strictObject({ column, op: z.enum(["<", "<=", ">", ">="]), value: z.number() }),
  z.strictObject({ column, op: z.enum(["in", "not_in"]), value: z.array(scalar).min(1) }),
  z.strictObject({ column, op: z.enum(["contains", "not_contains"]), value: z.string().min(1) }),
  z.strictObject({ column, op: z.enum(["empty", "not_empty"]) }),
]);
export type RowCondition = z.infer<typeof conditionSchema>;

/** Cells are compared as text, so that the same data gives the same result whether it came from CSV or from JSON. */
export function conditionHolds(condition: RowCondition, values: RowValues): boolean {
  const cell = cellAt(values, condition.column);
  const text = textOfCell(cell);
  switch (condition.op) {
    case "=":
    case "!=":
      return equals(text, condition.value) === (condition.op === "=");
    case "in":
    case "not_in":
      return condition.value.some((value) => equals(text, value)) === (condition.op === "in");
    case "contains":
    case "not_contains":
      return text.toLowerCase().includes(condition.value.toLowerCase()) === (condition.op === "contains");
    case "empty":
    case "not_empty":
      return (text.trim() === "" || (Array.isArray(cell) && cell.length === 0)) === (condition.op === "empty");
    case "<":
      return numberIn(text) < condition.value;
    case "<=":
      return numberIn(text) <= condition.value;
    case ">":
      return numberIn(text) > condition.value;
    case ">=":
      return numberIn(text) >= condition.value;
  }
}

/** Says why a row fails a condition. A non-numeric cell such as `n/a` gets its own reason, as it fails any bound. */
export function describeFailure(condition: RowCondition, values: RowValues): string {
  const text = textOfCell(cellAt(values, condition.column));
  const numeric = "value" in condition && typeof condition.value === "number";
  if (numeric && text.trim() !== "" && Number.isNaN(numberIn(text))) return `${condition.column} is not a number`;
  const value = "value" in condition ? ` ${JSON.stringify(condition.value)}` : "";
  return `fails ${condition.column} ${condition.op}${value}`;
}

/** Finds a cell by column name or dotted path. A column whose name contains the dots takes precedence over a path. */
export function cellAt(values: RowValues, path: string): unknown {
  const whole = findCell(values, path);
  if (whole !== undefined) return whole;
  const [column = "", ...keys] = path.split(".");
  let cell = findCell(values, column);
  for (const key of keys) {
    cell = (isRecord(cell) || Array.isArray(cell)) && Object.hasOwn(cell, key) ? Reflect.get(cell, key) : undefined;
  }
  return cell;
}

function equals(text: string, value: z.infer<typeof scalar>): boolean {
  if (typeof value === "number") return numberIn(text) === value;
  return typeof value === "boolean" ? text.toLowerCase() === String(value) : text === value;
}

/** Like `Number`, except that blank text gives NaN instead of 0. */
function numberIn(text: string): number {
  return text.trim() === "" ? Number.NaN : Number(text);
}
