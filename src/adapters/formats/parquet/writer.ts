import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import { cellOrNull } from "../../../domain/data/datasets/row.ts";
import type { ExportTable } from "../../../ports/dataset-writer.ts";
import { inBatches } from "./messages.ts";

type SchemaElement = ParquetWriter["schema"][number];

const ROW_GROUP_CHARS = 8_000_000;
/** Row groups are also limited in cells, because a row takes memory for every column, even those that it lacks. */
const ROW_GROUP_CELLS = 4_000_000;

const TYPES = {
  text: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  integer: { type: "INT64" },
  float: { type: "DOUBLE" },
  boolean: { type: "BOOLEAN" },
  // Objects are stored as JSON, because a Parquet struct would give each row the keys of all the other rows.
  json: { type: "BYTE_ARRAY", converted_type: "JSON" },
} satisfies Record<string, Partial<SchemaElement>>;
type ColumnType = keyof typeof TYPES;

/** Reads the rows twice, because a column's type must fit all of its values and be known before any is written. */
export async function* writeParquet(table: ExportTable): AsyncGenerator<Uint8Array> {
  const kinds = await kindsOf(table);
  const columns = table.columns.map((name) => ({ name, kind: kinds.get(name) ?? "text" }));
  const schema: SchemaElement[] = [
    { name: "root", num_children: columns.length },
    ...columns.map(({ name, kind }): SchemaElement => ({ name, repetition_type: "OPTIONAL", ...TYPES[kind] })),
  ];
  const writer = new ByteWriter();
  const file = new ParquetWriter({ writer, schema, statistics: false });
  const drain = (): Uint8Array => {
    const bytes = writer.getBytes().slice();
    writer.index = 0;
    return bytes;
  };

  for await (const group of inBatches(table.rows(), ROW_GROUP_CHARS, ROW_GROUP_CELLS / columns.length)) {
    const columnData = columns.map(({ name, kind }) => {
      const cells = group.map((values) => cellOrNull(values, name));
      return {
        name,
        data: kind === "integer" ? cells.map((cell) => (cell === null ? null : BigInt(Number(cell)))) : cells,
      };
    });
    await file.write({ columnData, rowGroupSize: group.length });
    yield drain();
  }
  await file.finish();
  yield drain();
}

async function kindsOf({ rows }: ExportTable): Promise<Map<string, ColumnType>> {
  const kinds = new Map<string, ColumnType>();
  for await (const values of rows()) {
    for (const [column, value] of Object.entries(values)) {
      if (value !== null) kinds.set(column, widen(kindOf(value), kinds.get(column)));
    }
  }
  return kinds;
}

function kindOf(value: unknown): ColumnType {
  if (typeof value === "number") return Number.isSafeInteger(value) ? "integer" : "float";
  return typeof value === "string" ? "text" : typeof value === "boolean" ? "boolean" : "json";
}

function widen(kind: ColumnType, other: ColumnType = kind): ColumnType {
  if (kind === other) return kind;
  return [kind, other].every((each) => each === "integer" || each === "float") ? "float" : "json";
}
