import type { DatasetExportFormat } from "../../domain/data/datasets/import-export.ts";
import { cellOrNull } from "../../domain/data/datasets/row.ts";
import type { DatasetWriter, ExportTable } from "../../ports/dataset-writer.ts";
import { writeParquetInChild } from "./parquet/parquet.ts";

const WRITERS: Record<DatasetExportFormat, (table: ExportTable) => AsyncIterable<Uint8Array>> = {
  jsonl: (table) => inChunks(jsonLines(table)),
  csv: (table) => inChunks(csvLines(table)),
  parquet: writeParquetInChild,
};

const CHUNK_CHARS = 65_536;
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r])/;
const NUMBER = /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i;

export class FormatWriter implements DatasetWriter {
  write(table: ExportTable, format: DatasetExportFormat): AsyncIterable<Uint8Array> {
    return WRITERS[format](table);
  }
}

async function* jsonLines({ rows }: ExportTable): AsyncGenerator<string> {
  for await (const values of rows()) yield `${JSON.stringify(values)}\n`;
}

async function* csvLines({ columns, rows }: ExportTable): AsyncGenerator<string> {
  // Without the byte-order mark, Excel reads UTF-8 as the local code page.
  yield `\uFEFF${columns.map(csvCell).join(",")}\r\n`;
  for await (const values of rows())
    yield `${columns.map((column) => csvCell(cellOrNull(values, column))).join(",")}\r\n`;
}

/** Escapes a CSV cell. A formula gets a leading apostrophe, since quotes alone do not stop a spreadsheet running it. */
function csvCell(value: unknown): string {
  if (value === null) return "";
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const safe = FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  return /[",;|\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

async function* inChunks(lines: AsyncIterable<string>): AsyncGenerator<Uint8Array> {
  let text = "";
  for await (const line of lines) {
    text += line;
    if (text.length < CHUNK_CHARS) continue;
    yield Buffer.from(text);
    text = "";
  }
  yield Buffer.from(text);
}
