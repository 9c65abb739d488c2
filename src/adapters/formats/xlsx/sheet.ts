import { lineError } from "../../../domain/data/datasets/row.ts";
import type { FormatOptions } from "../format.ts";
import { rowTooLarge } from "../lines.ts";
import type { XmlElement } from "./archive.ts";
import { dateText, numberText, runText, unescaped } from "./cell-text.ts";
import { isSet, type Workbook } from "./workbook.ts";

/** The most columns that an Excel sheet can have. */
const MAX_COLUMNS = 16_384;

export interface SheetRow {
  /** The row number that the spreadsheet shows. */
  readonly line: number;
  /** The text of each non-empty cell, by column index from 0. */
  readonly cells: Map<number, string>;
}

/** A vertical range of merged cells. The file stores their value only in the first cell. */
export interface MergedCells {
  readonly column: number;
  readonly firstLine: number;
  readonly lastLine: number;
}

/** The content of one cell, gathered from the children of its `c` element. */
interface CellContent {
  value: string;
  inline: string;
  formula: boolean;
}

/** Streams a sheet's non-blank rows. The file lists merged cells after the rows, so `onMerge` is called last. */
export async function* readSheet(
  batches: AsyncIterable<readonly XmlElement[]>,
  workbook: Workbook,
  options: FormatOptions,
  onMerge?: (merge: MergedCells) => void,
): AsyncGenerator<SheetRow> {
  const { maxRowBytes, warn } = options;
  let content: CellContent = { value: "", inline: "", formula: false };
  let cells = new Map<number, string>();
  let [lastLine, column, size] = [0, -1, 0];
  const lineOf = (row: XmlElement | undefined): number => Number(row?.attributes.r) || lastLine + 1;

  for await (const batch of batches) {
    for (const element of batch) {
      const { name, attributes, parent } = element;
      content.inline += runText(element);
      if (content.inline.length > maxRowBytes) throw rowTooLarge(lastLine + 1, maxRowBytes);
      if (name === "v") content.value = element.text;
      else if (name === "f") content.formula = true;
      else if (name === "c") {
        column = attributes.r === undefined ? column + 1 : positionOf(attributes.r).column;
        if (column >= MAX_COLUMNS) throw new Error(`row ${lineOf(parent)} has too many columns`);
        const text = cellText(element, content, lineOf(parent), workbook);
        if (attributes.t === "e") warn(`Cells that show the error ${text} were read as that text.`);
        size += Buffer.byteLength(text);
        if (size > maxRowBytes) throw rowTooLarge(lineOf(parent), maxRowBytes);
        if (text !== "") cells.set(column, text);
        content = { value: "", inline: "", formula: false };
      } else if (name === "row" && parent?.name === "sheetData") {
        lastLine = lineOf(element);
        if ([...cells.values()].some((text) => text.trim() !== "")) {
          if (isSet(attributes.hidden)) warn("Rows that are hidden or filtered out in the sheet were read too.");
          yield { line: lastLine, cells };
        }
        [cells, column, size] = [new Map(), -1, 0];
      } else if (name === "mergeCell" && onMerge) {
        const [first, last] = (attributes.ref ?? "").split(":").map(positionOf);
        if (first && last && last.line > first.line)
          onMerge({ column: first.column, firstLine: first.line, lastLine: last.line });
      }
    }
  }
}

/** Parses a cell reference such as AB12. */
function positionOf(reference: string): { column: number; line: number } {
  const [, letters, digits] = /^\$?([A-Z]{1,3})\$?(\d+)$/.exec(reference) ?? [];
  if (letters === undefined) throw new Error("a cell has no valid address");
  const column = [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) - 1;
  return { column, line: Number(digits) };
}

function cellText({ attributes }: XmlElement, content: CellContent, line: number, workbook: Workbook): string {
  const { t: type = "n", s: style = "0", r: reference } = attributes;
  const { value, inline, formula } = content;
  // Libraries that write formulas without calculating them store no value, or 0.
  if (formula && type === "n" && (value === "" || (value === "0" && workbook.uncalculated))) {
    const fault = `the formula${reference ? ` in ${reference}` : ""} was never calculated, so the file lacks its value.`;
    throw lineError(line, `${fault} Open the file in a spreadsheet program, and save it again.`);
  }
  if (type === "inlineStr") return unescaped(inline);
  if (value === "" || type === "str" || type === "e") return unescaped(value);
  if (type === "b") return isSet(value) ? "TRUE" : "FALSE";
  const format = workbook.formats[Number(style)];
  if (type === "d") return dateText(value, format);
  const shared = workbook.strings[Number(value)];
  if (type === "s" && shared !== undefined) return shared;
  if (type === "n" && Number.isFinite(Number(value))) return numberText(Number(value), format, workbook.epoch);
  throw new Error(`a cell in row ${line} has no valid value`);
}
