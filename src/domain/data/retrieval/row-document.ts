import { cellText, findCell, foldName, isBlank, lineError, type SourceRow, textOfCell } from "../datasets/row.ts";
import type { DatasetAddition } from "./collection.ts";
import { type NewDocument, newDocumentSchema, type Scalar } from "./document.ts";

/** A table's cells are all text. Only a number's own spelling is read as one, so "007" and "1.10" stay text. */
function scalarOf(cell: unknown): Scalar {
  if (typeof cell === "number" || typeof cell === "boolean") return cell;
  const text = textOfCell(cell);
  if (text === "true" || text === "false") return text === "true";
  return Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

export function documentOf(row: SourceRow, { column, id_column, metadata }: DatasetAddition): NewDocument {
  const used = [column, id_column ?? column].map(foldName);
  const keys = metadata ?? Object.keys(row.values).filter((key) => !used.includes(foldName(key)));
  const cells = keys.map((key) => [key, findCell(row.values, key)] as const).filter(([, cell]) => !isBlank(cell));
  const { data, error } = newDocumentSchema.safeParse({
    id: id_column === undefined ? undefined : cellText(row, id_column),
    text: cellText(row, column),
    metadata: Object.fromEntries(cells.map(([key, cell]) => [key, scalarOf(cell)])),
  });
  if (data) return data;
  throw lineError(row.line, error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join(" "));
}
