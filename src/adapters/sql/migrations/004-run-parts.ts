import type { Kysely } from "kysely";
import { required } from "./columns.ts";

export async function runParts(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("run_parts")
    .addColumn("run_id", "text", (column) => column.notNull().references("runs.id").onDelete("cascade"))
    .addColumn("attempt", "integer", required)
    .addColumn("position", "integer", required)
    .addColumn("stage", "integer", required)
    .addColumn("lease", "integer", required)
    .addColumn("held_until", "text")
    .addColumn("done", "integer", required)
    .addColumn("error", "text")
    .addColumn("items", "text", required)
    .addColumn("outputs", "text")
    .addPrimaryKeyConstraint("run_parts_key", ["run_id", "attempt", "position"])
    .execute();
}
