import { setImmediate as yieldToRequests } from "node:timers/promises";
import { STATEMENT_ROWS } from "../queries.ts";
import type { Database } from "../tables.ts";

/**
 * A few at a time: SQLite writes every page that a statement changes to its log first, which a full disk has no room
 * for. Resolves to whether there were any.
 */
export async function removeRows(db: Database, contentId: number): Promise<boolean> {
  const left = db.selectFrom("dataset_rows").select("position").where("content_id", "=", contentId);
  const removal = db
    .deleteFrom("dataset_rows")
    .where("content_id", "=", contentId)
    .where("position", "in", left.orderBy("position").limit(STATEMENT_ROWS));
  let removed = false;
  while ((await removal.executeTakeFirstOrThrow()).numDeletedRows > 0n) {
    removed = true;
    await yieldToRequests();
  }
  return removed;
}
