import type { Kysely } from "kysely";

/** Adds the time at which a run was put back in the queue, which is null for a run that never was. */
export async function requeuedAt(db: Kysely<unknown>): Promise<void> {
  await db.schema.alterTable("runs").addColumn("requeued_at", "text").execute();
}
