import type { ExportFormat } from "../domain/data/datasets/import-export.ts";
import type { RowValues } from "../domain/data/datasets/row.ts";

export interface ExportTable {
  /** Every key that any row has. */
  readonly columns: readonly string[];
  /** Starts from the first row each time that it is called. */
  readonly rows: () => AsyncIterable<RowValues>;
}

export interface DatasetWriter {
  /** The file's bytes, made as they are read. Never holds all the rows. */
  write(table: ExportTable, format: ExportFormat): AsyncIterable<Uint8Array>;
}
