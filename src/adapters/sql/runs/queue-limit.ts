import { TunesmithError } from "../../../domain/errors.ts";
import { nextNumber } from "../queries.ts";
import type { Database } from "../tables.ts";

/**
 * Applies a change unless it takes the queue past `limit`. It counts afterwards, so resuming a queued run adds nothing.
 */
export function withinQueueLimit<T>(db: Database, limit: number, change: (tx: Database) => Promise<T>): Promise<T> {
  return db.transaction().execute(async (tx) => {
    // Updating the counter locks its row until the transaction ends, which makes concurrent changes take turns.
    await nextNumber(tx, "admissions");
    const before = await countQueued(tx);
    const result = await change(tx);
    const after = await countQueued(tx);
    if (after <= Math.max(limit, before)) return result;

    const added = after - before;
    const advice = added > limit ? "Ask for fewer at once" : "Wait for some to start, cancel some";
    throw new TunesmithError(
      "queue_full",
      `The queue holds ${before} of runs.max_queued (${limit}), and has no room for ${added} more. ${advice}, or raise that.`,
    );
  });
}

async function countQueued(db: Database): Promise<number> {
  const { count } = await db
    .selectFrom("runs")
    .select(({ fn }) => fn.countAll().as("count"))
    .where("status", "=", "queued")
    .where("parent", "is", null)
    .executeTakeFirstOrThrow();
  return Number(count);
}
