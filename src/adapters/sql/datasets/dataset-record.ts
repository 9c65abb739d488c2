import type { Selectable } from "kysely";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import type { Tables } from "../tables.ts";

export function toDataset(row: Selectable<Tables["datasets"]>): Dataset {
  return {
    name: row.name,
    version: row.version,
    rows: row.row_count,
    columns: JSON.parse(row.column_names),
    warnings: JSON.parse(row.warnings),
    origin: JSON.parse(row.origin),
    created_at: row.created_at,
  };
}
