import { setImmediate as yieldToRequests } from "node:timers/promises";
import type { ExpressionBuilder, SelectQueryBuilder } from "kysely";
import { isSqlite, STATEMENT_ROWS } from "../queries.ts";
import type { Database, DatabaseTables } from "../tables.ts";

type ReplyKeys = SelectQueryBuilder<DatabaseTables, "cached_replies", { key: string }>;

/**
 * Deletes cached replies in batches, and returns how many. It skips any reply that a run is storing at this moment,
 * because that run needs it and waiting for its lock could deadlock.
 */
export async function removeReplies(db: Database, keys: ReplyKeys): Promise<number> {
  const some = (isSqlite(db) ? keys : keys.forUpdate().skipLocked()).limit(STATEMENT_ROWS);
  for (let deleted = 0; ; await yieldToRequests()) {
    const { numDeletedRows } = await db.deleteFrom("cached_replies").where("key", "in", some).executeTakeFirst();
    deleted += Number(numDeletedRows);
    if (numDeletedRows < STATEMENT_ROWS) return deleted;
  }
}

/** A subquery for the runs that have used the reply in the outer query. */
export function usersOfReply(eb: ExpressionBuilder<DatabaseTables, "cached_replies">) {
  return eb
    .selectFrom("reply_users")
    .innerJoin("runs", "runs.id", "reply_users.run_id")
    .select("runs.id")
    .whereRef("reply_users.key", "=", "cached_replies.key");
}

/** Removes the replies of a deleted run, except those that a run which is not deleted has used too. */
export async function removeRepliesOf(db: Database, run: string): Promise<void> {
  // This lock waits for replies that the run was storing when it was deleted. Later replies are not stored.
  if (!isSqlite(db)) await db.selectFrom("runs").select("id").where("id", "=", run).forUpdate().execute();
  const uses = db.selectFrom("reply_users").select("key").where("run_id", "=", run).limit(STATEMENT_ROWS);
  const unused = db
    .selectFrom("cached_replies")
    .select("key")
    .where((eb) => eb.not(eb.exists(usersOfReply(eb).where("runs.status", "!=", "deleted"))));
  for (; ; await yieldToRequests()) {
    const keys = (await uses.execute()).map(({ key }) => key);
    if (keys.length === 0) return;
    await removeReplies(db, unused.where("key", "in", keys));
    await db.deleteFrom("reply_users").where("run_id", "=", run).where("key", "in", keys).execute();
  }
}

/** Version 0.1.0 did not record which eval a reply was for, so any such reply may hold text that is being deleted. */
export async function removeRepliesOfUnknownRuns(db: Database): Promise<void> {
  await removeReplies(db, db.selectFrom("cached_replies").select("key").where("used_at", "=", 0));
}
