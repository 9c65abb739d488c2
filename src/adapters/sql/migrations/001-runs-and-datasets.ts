import type { Kysely } from "kysely";
import { required } from "./columns.ts";

export async function runsAndDatasets(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("counters")
    .addColumn("name", "text", (column) => column.primaryKey())
    .addColumn("value", "integer", required)
    .execute();
  await db.schema
    .createTable("runs")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("kind", "text", required)
    .addColumn("status", "text", required)
    .addColumn("spec", "text", required)
    .addColumn("models", "text", required)
    .addColumn("progress", "text", required)
    .addColumn("warnings", "text", required)
    .addColumn("result", "text")
    .addColumn("error", "text")
    .addColumn("attempt", "integer", required)
    .addColumn("crashes", "integer", required)
    .addColumn("request_key", "text", (column) => column.unique())
    .addColumn("request_digest", "text")
    .addColumn("created_at", "text", required)
    .addColumn("started_at", "text")
    .addColumn("finished_at", "text")
    .execute();
  for (const table of ["run_metrics", "run_samples", "run_checkpoints"]) {
    await db.schema
      .createTable(table)
      .addColumn("run_id", "text", (column) => column.notNull().references("runs.id").onDelete("cascade"))
      .addColumn("position", "integer", required)
      .addColumn("body", "text", required)
      .addPrimaryKeyConstraint(`${table}_key`, ["run_id", "position"])
      .execute();
  }
  await db.schema
    .createTable("datasets")
    .addColumn("name", "text", required)
    .addColumn("version", "text", required)
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("content_id", "integer", required)
    .addColumn("row_count", "integer", required)
    .addColumn("column_names", "text", required)
    .addColumn("origin", "text", required)
    .addColumn("warnings", "text", required)
    .addColumn("created_at", "text", required)
    .addPrimaryKeyConstraint("datasets_key", ["name", "version"])
    .execute();
  await db.schema
    .createTable("dataset_drafts")
    .addColumn("content_id", "integer", (column) => column.primaryKey())
    .execute();
  await db.schema
    .createTable("dataset_rows")
    .addColumn("content_id", "integer", required)
    .addColumn("position", "integer", required)
    .addColumn("line", "integer", required)
    .addColumn("body", "text", required)
    .addPrimaryKeyConstraint("dataset_rows_key", ["content_id", "position"])
    .execute();
  await db.schema
    .createTable("tinker_runs")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", required)
    .addColumn("created_at", "text", required)
    .addColumn("body", "text", required)
    .execute();
  await db.schema
    .createTable("tinker_checkpoints")
    .addColumn("path", "text", (column) => column.primaryKey())
    .addColumn("run_id", "text", (column) => column.notNull().references("tinker_runs.id"))
    .addColumn("position", "integer", required)
    .addColumn("created_at", "text", required)
    .addColumn("expires_at", "text")
    .addColumn("body", "text", required)
    .execute();
  await db.schema
    .createTable("cached_replies")
    .addColumn("key", "text", (column) => column.primaryKey())
    .addColumn("body", "text", required)
    .execute();
  // These counts are doubles, because sums outgrow PostgreSQL's integer and its bigint reaches JavaScript as text.
  await db.schema
    .createTable("usage")
    .addColumn("run_id", "text", required)
    .addColumn("model", "text", required)
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("calls", "double precision", required)
    .addColumn("failed_calls", "double precision", required)
    .addColumn("cached_calls", "double precision", required)
    .addColumn("unpriced_calls", "double precision", required)
    .addColumn("streamed_calls", "double precision", required)
    .addColumn("input_tokens", "double precision", required)
    .addColumn("output_tokens", "double precision", required)
    .addColumn("nanodollars", "double precision", required)
    .addColumn("latency_ms", "double precision", required)
    .addColumn("first_token_ms", "double precision", required)
    .addPrimaryKeyConstraint("usage_key", ["run_id", "model"])
    .execute();
  await db.schema
    .createTable("budgets")
    .addColumn("run_id", "text", (column) => column.primaryKey())
    .addColumn("nanodollars", "double precision", required)
    .execute();
}
