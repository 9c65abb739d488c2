import type { FileHandle } from "node:fs/promises";
import { foldName } from "../../../domain/data/datasets/row.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { fileTooLarge } from "../bytes.ts";
import type { FormatOptions } from "../format.ts";
import type { TableRecord } from "../table.ts";
import { OfficeArchive } from "./archive.ts";
import { type MergedCells, readSheet, type SheetRow } from "./sheet.ts";
import { readWorkbook, type Sheet } from "./workbook.ts";

/** The approximate bytes that a cell takes in a stored row apart from its text, even if the cell is empty. */
const CELL_BYTES = 8;
const MAX_TITLES = 10;

/** Where the table is on its sheet. */
interface TableBounds {
  readonly firstColumn: number;
  readonly lastColumn: number;
  /** The row at which the table starts. Rows above it are titles. */
  readonly firstLine: number;
}

/** Reads a sheet in two passes. The first finds the table's bounds and merged cells, and refuses an oversized sheet. */
export async function* tableOfSheet(file: FileHandle, options: FormatOptions): AsyncGenerator<TableRecord> {
  try {
    const archive = await OfficeArchive.open(file);
    const workbook = await readWorkbook(archive, options);
    const { part } = chooseSheet(workbook.sheets, options);
    if ((archive.sizeOf(part) ?? 0) > options.maxFileBytes) throw fileTooLarge(options.maxFileBytes);

    const merges: MergedCells[] = [];
    const firstPass = readSheet(archive.elements(part), workbook, options, (merge) => merges.push(merge));
    const { firstColumn, lastColumn, firstLine } = await measure(firstPass, options);
    let size = 0;
    for await (const { line, cells } of fillMerges(readSheet(archive.elements(part), workbook, options), merges)) {
      const fields = Array.from({ length: lastColumn - firstColumn + 1 }, (_, i) => cells.get(firstColumn + i) ?? "");
      for (const field of fields) size += field.length;
      if (size > options.maxFileBytes) throw fileTooLarge(options.maxFileBytes);
      if (line >= firstLine) yield { line, fields };
      else options.warn(`Line ${line} was left out, as a title above the header.`);
    }
  } catch (cause) {
    if (cause instanceof TunesmithError) throw cause;
    const fault = `The file starts like an .xlsx workbook or another zip archive, but cannot be read (${messageOf(cause)}).`;
    throw new TunesmithError("invalid_data", `${fault} Is it cut short? Save it again.`, { cause });
  }
}

function chooseSheet(sheets: readonly Sheet[], { sheet: wanted, warn }: FormatOptions): Sheet {
  const shown = sheets.filter(({ hidden }) => !hidden);
  const names = (some: readonly Sheet[]): string => some.map(({ name }) => `"${name}"`).join(", ");
  if (wanted === undefined) {
    const [first, ...others] = shown;
    if (!first) throw new Error("it shows no sheet");
    if (others.length > 0)
      warn(`Only the first sheet, "${first.name}", was read. For ${names(others)}, use sheet=NAME (--sheet NAME).`);
    return first;
  }
  const found =
    sheets.find(({ name }) => name === wanted) ??
    sheets.find(({ name }) => foldName(name) === foldName(wanted)) ??
    shown[Number(wanted) - 1];
  if (found) return found;
  throw new TunesmithError("invalid_request", `The workbook has no sheet "${wanted}". It has: ${names(sheets)}.`);
}

async function measure(rows: AsyncIterable<SheetRow>, { header, maxFileBytes }: FormatOptions): Promise<TableBounds> {
  let [firstColumn, lastColumn] = [Number.POSITIVE_INFINITY, 0];
  let [count, chars] = [0, 0];
  /** The single-cell rows that come before the first row with several cells. */
  const opening: SheetRow[] = [];
  let [wideRows, firstWideLine] = [0, 0];
  for await (const { line, cells } of rows) {
    for (const [column, text] of cells) {
      [firstColumn, lastColumn] = [Math.min(firstColumn, column), Math.max(lastColumn, column)];
      chars += text.length;
    }
    if (cells.size > 1 && ++wideRows === 1) firstWideLine = line;
    if (wideRows === 0 && opening.length <= MAX_TITLES) opening.push({ line, cells });
    // The file's size is no guide to the table's, because cells can share one long text and empty cells are not stored.
    if (chars + ++count * (lastColumn - firstColumn + 1) * CELL_BYTES > maxFileBytes) throw fileTooLarge(maxFileBytes);
  }
  // A title is a row of one cell, above a table that has several columns.
  const hasTitles =
    header !== false && opening.length <= MAX_TITLES && wideRows > 1 && wideRows >= (count - opening.length) / 2;
  // One exception: pandas writes a single column beside an unnamed index, so its header row has only one cell.
  const last = opening.at(-1);
  const firstLine = lastColumn === firstColumn + 1 && last?.cells.has(lastColumn) ? last.line : firstWideLine;
  return { firstColumn, lastColumn, firstLine: hasTitles ? firstLine : 0 };
}

/** Copies the value of a merged cell into every row that the cell spans. */
async function* fillMerges(rows: AsyncIterable<SheetRow>, merges: readonly MergedCells[]): AsyncGenerator<SheetRow> {
  const lastLines = new Map(merges.map(({ firstLine, column, lastLine }) => [`${firstLine} ${column}`, lastLine]));
  const spanning = new Map<number, { text: string; lastLine: number }>();
  for await (const row of rows) {
    for (const [column, text] of row.cells) {
      const lastLine = lastLines.get(`${row.line} ${column}`);
      if (lastLine !== undefined) spanning.set(column, { text, lastLine });
    }
    for (const [column, { text, lastLine }] of spanning) {
      if (row.line <= lastLine) row.cells.set(column, text);
      else spanning.delete(column);
    }
    yield row;
  }
}
