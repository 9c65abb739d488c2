import { isUtf8 } from "node:buffer";
import type { FileHandle } from "node:fs/promises";
import { type AsyncBuffer, type FileMetaData, parquetMetadataAsync, parquetReadObjects } from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { isRecord } from "../../../domain/collections.ts";
import { parseExactJson } from "../../../domain/data/datasets/exact-json.ts";
import { lineError, type RowValues, type SourceRow } from "../../../domain/data/datasets/row.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { type ByteStream, withTemporaryFile } from "../bytes.ts";
import type { FormatOptions } from "../format.ts";
import { checkDepth, KEPT_AS_TEXT } from "../json-row.ts";
import { rowTooLarge } from "../lines.ts";
import { preflightParquet } from "./preflight.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Parquet's index is at the end, so the file is saved to disk first. One row group is in memory at a time. */
export function readParquet(bytes: ByteStream, options: FormatOptions): AsyncIterable<SourceRow> {
  return withTemporaryFile(bytes, (file) => readRows(file, options));
}

async function bufferOf(handle: FileHandle): Promise<AsyncBuffer> {
  const { size } = await handle.stat();
  return {
    byteLength: size,
    async slice(start, end = size) {
      const piece = new Uint8Array(Math.min(end, size) - start);
      await handle.read(piece, 0, piece.length, start);
      return piece.buffer;
    },
  };
}

async function* readRows(handle: FileHandle, options: FormatOptions): AsyncGenerator<SourceRow> {
  const file = await bufferOf(handle);
  const { warn } = options;
  const parsers = {
    jsonFromBytes: (bytes?: Uint8Array) =>
      bytes &&
      new JsonCell(
        parseExactJson(utf8.decode(bytes), () => warn(KEPT_AS_TEXT)),
        bytes.length,
      ),
    dateFromDays: (days: number) => new Date(days * 86_400_000).toISOString().slice(0, 10),
  };
  try {
    const metadata = await parquetMetadataAsync(file);
    await preflightParquet(file, metadata, options);
    if (metadata.schema.some(({ converted_type, precision = 0 }) => converted_type === "DECIMAL" && precision > 15)) {
      warn("Decimal columns were read as 64-bit floats, which keep 15 digits. Cast longer ones to strings.");
    }
    const features = featuresOf(metadata);
    let [rowStart, line] = [0, 0];
    for (const { num_rows } of metadata.row_groups) {
      const rowEnd = rowStart + Number(num_rows);
      const group = await parquetReadObjects({ file, metadata, compressors, parsers, utf8: false, rowStart, rowEnd });
      for (const record of group) {
        const row = withLabelNames(toRow(++line, record, options), features);
        if (
          sizeOf(row.values) > options.maxRowBytes ||
          Buffer.byteLength(JSON.stringify(row.values)) > options.maxRowBytes
        )
          throw rowTooLarge(line, options.maxRowBytes);
        yield row;
      }
      rowStart = rowEnd;
    }
  } catch (cause) {
    if (cause instanceof TunesmithError) throw cause;
    const message = `The Parquet file cannot be read (${messageOf(cause)}). Is it cut short? Write it again.`;
    throw new TunesmithError("invalid_data", message, { cause });
  }
}

/** A lower bound on a value's size as text. It avoids serializing cells that share one long string, which is costly. */
function sizeOf(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array || value instanceof JsonCell) return value.length;
  if (typeof value !== "object" || value === null) return 1;
  return Object.values(value).reduce((sum: number, each) => sum + sizeOf(each), 0);
}

function toRow(line: number, record: RowValues, { maxDepth, maxRowBytes, warn }: FormatOptions): SourceRow {
  // A struct has every field that any row has, so its nulls are keys that this row never had.
  const plainObject = (object: RowValues): RowValues =>
    Object.fromEntries(Object.entries(object).flatMap(([key, value]) => (value == null ? [] : [[key, plain(value)]])));

  function plain(value: unknown): unknown {
    if (typeof value === "bigint") {
      if (Number.isSafeInteger(Number(value))) return Number(value);
      warn(KEPT_AS_TEXT);
      return String(value);
    }
    if (value instanceof Date) return value.toJSON();
    if (value instanceof Uint8Array) {
      const bytes = Buffer.from(value);
      if (isUtf8(bytes)) return bytes.toString();
      warn("Binary values were kept as base64 text.");
      return bytes.toString("base64");
    }
    if (Array.isArray(value)) return value.map(plain);
    if (value instanceof JsonCell) return value.value;
    return isRecord(value) ? plainObject(value) : (value ?? null);
  }

  if (sizeOf(record) > maxRowBytes) throw rowTooLarge(line, maxRowBytes);
  const values = Object.fromEntries(Object.entries(record).map(([column, value]) => [column, plain(value)]));
  checkDepth({ line, values }, maxDepth);
  return { line, values };
}

/** Wraps a value from a JSON column. Its nulls were written by the user, so they are kept, unlike those of a struct. */
class JsonCell {
  constructor(
    readonly value: unknown,
    readonly length: number,
  ) {}
}

/** The class label that Hugging Face's `datasets` stores for an unlabelled row, as in a hidden test set. */
const UNLABELLED = -1;

/** Reads the column descriptions in which Hugging Face's `datasets` stores the names of numbered class labels. */
function featuresOf({ key_value_metadata = [] }: FileMetaData): unknown {
  const described = key_value_metadata.find(({ key }) => key === "huggingface")?.value;
  return described?.includes('"ClassLabel"') ? JSON.parse(described).info?.features : undefined;
}

/** Puts each class label's name in place of its number, also inside lists and objects. */
function withLabelNames({ line, values }: SourceRow, features: unknown): SourceRow {
  function named(value: unknown, feature: unknown, column: string): unknown {
    if (Array.isArray(feature)) return named(value, feature[0], column);
    if (!isRecord(feature)) return value;
    const type = typeof feature._type === "string" ? feature._type : undefined;
    // A `Sequence` of objects is stored as an object of lists, so lists are detected from the value, not the type.
    if (type !== undefined && feature.feature !== undefined) return named(value, feature.feature, column);
    if (Array.isArray(value)) return value.map((each) => named(each, feature, column));
    if (type === undefined && isRecord(value)) {
      const entries = Object.entries(value).map(([key, each]) => [key, named(each, feature[key], column || key)]);
      return Object.fromEntries(entries);
    }
    if (type !== "ClassLabel" || !Array.isArray(feature.names) || typeof value !== "number") return value;
    if (value === UNLABELLED) return null;
    if (typeof feature.names[value] === "string") return feature.names[value];
    const fault = `"${column}" has the label ${value}, but the file names only ${feature.names.length} labels, from 0.`;
    throw lineError(line, `${fault} Write the file again with the right names, or without its metadata.`);
  }
  return { line, values: named(values, features, "") as RowValues };
}
