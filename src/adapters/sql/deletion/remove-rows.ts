import { setImmediate as yieldToRequests } from "node:timers/promises";
import { sql } from "kysely";
import { STATEMENT_ROWS } from "../queries.ts";
import type { Database, RunItemTable } from "../tables.ts";

/**
 * Deletes the rows of one dataset or run, and returns whether there were any. It works in batches, because a SQLite
 * statement blocks every request and first logs each page it changes, for which a full disk has no room.
 */
export async function removeRows(
  db: Database,
  table: "dataset_rows" | RunItemTable,
  owner: number | string,
): Promise<boolean> {
  const owned = sql<boolean>`${sql.ref(table === "dataset_rows" ? "content_id" : "run_id")} = ${owner}`;
  const left = db.selectFrom(table).select("position").where(owned);
  const removal = db
    .deleteFrom(table)
    .where(owned)
    .where("position", "in", left.orderBy("position").limit(STATEMENT_ROWS));
  let removed = false;
  while ((await removal.executeTakeFirstOrThrow()).numDeletedRows > 0n) {
    removed = true;
    await yieldToRequests();
  }
  return removed;
}
