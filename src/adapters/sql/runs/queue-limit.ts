import { TunesmithError } from "../../../domain/errors.ts";
import { nextNumber } from "../queries.ts";
import type { Database } from "../tables.ts";

/** Counts after the change, so that only what it really queued counts: resuming a queued run adds nothing. */
export function withinQueueLimit<T>(db: Database, limit: number, change: (tx: Database) => Promise<T>): Promise<T> {
  return db.transaction().execute(async (tx) => {
    // The counter's row stays locked until the transaction ends.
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
    .executeTakeFirstOrThrow();
  return Number(count);
}
