import type { Kysely } from "kysely";
import { required } from "./columns.ts";

export async function leftovers(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("leftovers")
    .addColumn("kind", "text", required)
    .addColumn("id", "text", required)
    .addPrimaryKeyConstraint("leftovers_key", ["kind", "id"])
    .execute();
}
