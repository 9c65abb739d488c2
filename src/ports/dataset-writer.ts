import type { DatasetExportFormat } from "../domain/data/datasets/import-export.ts";
import type { RowValues } from "../domain/data/datasets/row.ts";

export interface ExportTable {
  /** Every key that any row has. */
  readonly columns: readonly string[];
  /** Streams the rows. Each call starts again from the first row. */
  readonly rows: () => AsyncIterable<RowValues>;
}

export interface DatasetWriter {
  /** Streams the bytes of the exported file, without ever holding all the rows in memory. */
  write(table: ExportTable, format: DatasetExportFormat): AsyncIterable<Uint8Array>;
}
