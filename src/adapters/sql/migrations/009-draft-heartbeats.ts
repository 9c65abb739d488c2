import type { Kysely } from "kysely";

export async function draftHeartbeats(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .alterTable("dataset_drafts")
    .addColumn("heard_at", "double precision", (column) => column.notNull().defaultTo(0))
    .execute();
}
