import type { Kysely } from "kysely";
import { required } from "./columns.ts";

export async function leaderboards(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("leaderboards")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("body", "text", required)
    .execute();
}
