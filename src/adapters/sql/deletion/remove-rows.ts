import { setImmediate as yieldToRequests } from "node:timers/promises";
import { sql } from "kysely";
import { STATEMENT_ROWS } from "../queries.ts";
import type { Database, RunItemTable } from "../tables.ts";

/**
 * Those of one content id or run, a few at a time: SQLite holds up every request during a statement, and first writes
 * each page that it changes to its log, which a full disk has no room for. Resolves to whether there were any.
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
