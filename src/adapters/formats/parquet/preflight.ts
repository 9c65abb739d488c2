import { runInNewContext } from "node:vm";
import type { AsyncBuffer, ColumnMetaData, FileMetaData } from "hyparquet";
import { parquetHeader, readColumn } from "hyparquet/src/column.js";
import { DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { getSchemaPath } from "hyparquet/src/schema.js";
import { compressors } from "hyparquet-compressors";
import { isRecord } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ReadLimits } from "../../../ports/dataset-reader.ts";
import { fileTooLarge } from "../bytes.ts";

/** The approximate memory that reading a row group takes for each row and each value, apart from their text. */
const ROW_BYTES = 64;
const VALUE_BYTES = 16;
/** The number of characters around a column's name in a row's JSON: two quotes, a colon and a comma. */
const PUNCTUATION = 4;
/** The bytes allowed in a page beyond its values, for Parquet's levels and lengths. */
const PAGE_SLACK = 1024;
/** The time allowed for decoding a column. An undamaged column needs about a hundredth of it. */
const DECODE_TIMEOUT = { ms: 2000, bytesPerMs: 1000 };

/**
 * Decodes the file once, a column at a time, to refuse an oversized file before any row is stored. The totals in its
 * index are not enough: a few bytes can encode a billion values, and a dictionary stores repeated text only once.
 */
export async function preflightParquet(file: AsyncBuffer, metadata: FileMetaData, limits: ReadLimits): Promise<void> {
  const { maxFileBytes } = limits;
  let expanded = 0;
  for (const { columns, num_rows } of metadata.row_groups) {
    const rows = Number(num_rows);
    let memory = rows * ROW_BYTES;
    for (const column of columns.flatMap(({ meta_data }) => meta_data ?? [])) {
      const start = Number(column.dictionary_page_offset || column.data_page_offset);
      const view = new DataView(await file.slice(start, start + Number(column.total_compressed_size)));
      const { bytes, values } = declaredSize(view, column, limits);
      memory += values * VALUE_BYTES;
      expanded += column.path_in_schema.length > 1 ? 0 : rows * (`${column.path_in_schema}`.length + PUNCTUATION);
      if (expanded + bytes > maxFileBytes) throw fileTooLarge(maxFileBytes);
      if (memory > maxFileBytes) throw groupTooLarge(rows, maxFileBytes);

      const ms = DECODE_TIMEOUT.ms + Math.ceil((bytes + values * VALUE_BYTES) / DECODE_TIMEOUT.bytesPerMs);
      expanded += unlessStalled(ms, () => decodedSize(view, column, metadata, rows));
      if (expanded > maxFileBytes) throw fileTooLarge(maxFileBytes);
    }
  }
}

/** Sums the sizes in a column's page headers, because those are what the decoder allocates memory by. */
function declaredSize(
  view: DataView,
  { path_in_schema: [name] }: ColumnMetaData,
  { maxRowBytes }: ReadLimits,
): { bytes: number; values: number } {
  const total = { bytes: 0, values: 0 };
  for (const reader = { view, offset: 0 }; reader.offset < view.byteLength - 1; ) {
    const { compressed_page_size: stored, uncompressed_page_size: bytes, ...header } = parquetHeader(reader);
    const values = (header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header)?.num_values;
    if (values === undefined || ![stored, bytes, values].every((size) => size >= 0)) throw damaged();
    if (bytes > values * maxRowBytes + PAGE_SLACK) {
      const message = `A value of "${name}" is over limits.row_bytes (${maxRowBytes}). Split it, or raise that.`;
      throw new TunesmithError("too_large", message);
    }
    reader.offset += stored;
    total.bytes += bytes;
    total.values += values;
  }
  return total;
}

function decodedSize(view: DataView, column: ColumnMetaData, { schema }: FileMetaData, rows: number): number {
  const pathInSchema = column.path_in_schema;
  const schemaPath = getSchemaPath(schema, pathInSchema);
  const element = schemaPath.at(-1)?.element;
  if (!element) throw damaged();
  const parsers = { ...DEFAULT_PARSERS, jsonFromBytes: (bytes?: Uint8Array) => bytes };
  const decoder = { ...column, pathInSchema, schemaPath, element, parsers, compressors, utf8: false };
  const all = { groupStart: 0, groupRows: rows, selectStart: 0, selectEnd: rows };
  const { data } = readColumn({ view, offset: 0 }, all, decoder);
  let size = 0;
  for (const page of data) for (const value of page) size += value?.length ?? 1;
  return size;
}

/** One wrong byte can send the decoder into an endless loop, which only the timeout of a `vm` script can stop. */
function unlessStalled(timeout: number, decode: () => number): number {
  try {
    return runInNewContext("decode()", { decode }, { timeout });
  } catch (error) {
    throw isRecord(error) && error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? damaged() : error;
  }
}

function damaged(): Error {
  return new Error("a page is damaged");
}

function groupTooLarge(rows: number, maxBytes: number): TunesmithError {
  const message = `A row group of ${rows} rows would take more memory than limits.upload_bytes (${maxBytes}).`;
  return new TunesmithError("too_large", `${message} Write the file with smaller row groups.`);
}
