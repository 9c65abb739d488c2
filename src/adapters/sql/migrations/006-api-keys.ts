import type { Kysely } from "kysely";
import { required } from "./columns.ts";

export async function apiKeys(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("api_keys")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", (column) => column.notNull().unique())
    .addColumn("digest", "text", (column) => column.notNull().unique())
    .addColumn("name", "text", required)
    .addColumn("access", "text", required)
    .addColumn("ends_with", "text", required)
    .addColumn("created_at", "text", required)
    .addColumn("last_used_at", "text")
    .addColumn("revoked_at", "text")
    .execute();
}
