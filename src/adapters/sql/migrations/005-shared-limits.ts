import type { Kysely } from "kysely";
import { required } from "./columns.ts";

export async function sharedLimits(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("rated_providers")
    .addColumn("provider", "text", (column) => column.primaryKey())
    .addColumn("places", "double precision", required)
    .execute();
  await db.schema
    .createTable("rated_calls")
    .addColumn("provider", "text", required)
    .addColumn("id", "text", required)
    .addColumn("position", "double precision", required)
    .addColumn("stage", "text", required)
    .addColumn("tokens", "double precision", required)
    .addColumn("lapses_at", "double precision", required)
    .addPrimaryKeyConstraint("rated_calls_key", ["provider", "id"])
    .execute();
  await db.schema
    .createTable("reservations")
    .addColumn("run_id", "text", (column) => column.notNull().references("budgets.run_id").onDelete("cascade"))
    .addColumn("id", "text", required)
    .addColumn("lapses_at", "double precision", required)
    .addPrimaryKeyConstraint("reservations_key", ["run_id", "id"])
    .execute();
}
