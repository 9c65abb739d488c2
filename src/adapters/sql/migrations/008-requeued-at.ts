import type { Kysely } from "kysely";

/** When a run went back into the queue. Null for one that has only waited since it was made. */
export async function requeuedAt(db: Kysely<unknown>): Promise<void> {
  await db.schema.alterTable("runs").addColumn("requeued_at", "text").execute();
}
