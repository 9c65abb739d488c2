import type { Kysely } from "kysely";

export async function runAnnotations(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .alterTable("runs")
    .addColumn("archived", "integer", (column) => column.notNull().defaultTo(0))
    .execute();
  await db.schema.alterTable("runs").addColumn("note", "text").execute();
}
