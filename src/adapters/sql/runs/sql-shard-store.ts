import type { Updateable } from "kysely";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Sample } from "../../../domain/runs/run.ts";
import type { AttemptId } from "../../../ports/run-store.ts";
import type { NewShard, RunShardStore, ShardLease, ShardState } from "../../../ports/shard-store.ts";
import { SqlReplyCache } from "../calls/sql-reply-cache.ts";
import type { Database, DatabaseTables } from "../tables.ts";
import { attemptOver, clearCrashes, putItems } from "./sql-run-attempt.ts";

const timeOf = (ms: number): string => new Date(ms).toISOString();

export class SqlShardStore implements RunShardStore {
  constructor(private readonly db: Database) {}

  async offer({ run, number }: AttemptId, { position, stage, items }: NewShard): Promise<void> {
    const untaken = { lease: 0, held_until: timeOf(0), done: 0 };
    await this.db
      .insertInto("run_parts")
      .values({ run_id: run, attempt: number, position, stage, items: JSON.stringify(items), ...untaken })
      .execute();
  }

  needingWorkers(now: number): Promise<AttemptId[]> {
    const free = this.db.selectFrom("run_parts").select(["run_id", "attempt"]).where("held_until", "<=", timeOf(now));
    return this.db
      .selectFrom("runs")
      .innerJoin(free.distinct().as("free"), (join) =>
        join.onRef("free.run_id", "=", "runs.id").onRef("free.attempt", "=", "runs.attempt"),
      )
      .select(["runs.id as run", "runs.attempt as number"])
      .where("runs.status", "=", "running")
      .orderBy("runs.position")
      .execute();
  }

  async take(attempt: AttemptId, now: number, until: number): Promise<ShardLease | undefined> {
    const next = this.shardsOf(attempt)
      .select("position")
      .where("held_until", "<=", timeOf(now))
      .orderBy("stage", "desc")
      .orderBy("position")
      .limit(1);
    do {
      const row = await updateShards(this.db, attempt)
        .set((eb) => ({ lease: eb("lease", "+", 1), held_until: timeOf(until) }))
        .where("position", "=", next)
        // Two workers can choose the same shard. The second finds it leased, and looks again.
        .where("held_until", "<=", timeOf(now))
        .returning(["position", "stage", "items", "lease"])
        .executeTakeFirst();
      if (row) return leaseOn(this.db, attempt, { ...row, items: JSON.parse(row.items) });
      await this.checkRunning(attempt);
    } while (await next.executeTakeFirst());
    return undefined;
  }

  async states(attempt: AttemptId): Promise<ShardState[]> {
    await this.checkRunning(attempt);
    const taken = this.shardsOf(attempt).where("lease", ">", 0).orderBy("position");
    const rows = await taken.select(["position", "done", "held_until", "error"]).execute();
    return rows.map(({ position, done, held_until, error }) => ({
      position,
      done,
      finished: held_until === null && error === null,
      error: error === null ? null : JSON.parse(error),
    }));
  }

  async collect(attempt: AttemptId, position: number): Promise<unknown[]> {
    const row = await this.db
      .deleteFrom("run_parts")
      .where((eb) => eb.and({ run_id: attempt.run, attempt: attempt.number, position }))
      .where("outputs", "is not", null)
      .returning("outputs")
      .executeTakeFirst();
    if (!row?.outputs) throw attemptOver(attempt);
    return JSON.parse(row.outputs);
  }

  async clear({ run, number }: AttemptId): Promise<void> {
    await this.db.deleteFrom("run_parts").where("run_id", "=", run).where("attempt", "<=", number).execute();
  }

  private shardsOf({ run, number }: AttemptId) {
    return this.db.selectFrom("run_parts").where("run_id", "=", run).where("attempt", "=", number);
  }

  private async checkRunning(attempt: AttemptId): Promise<void> {
    if (!(await running(this.db, attempt).executeTakeFirst())) throw attemptOver(attempt);
  }
}

function running(db: Database, { run, number }: AttemptId) {
  return db
    .selectFrom("runs")
    .select("id")
    .where((eb) => eb.and({ id: run, attempt: number, status: "running" }));
}

/**
 * Updates the shards of a running attempt. It does not lock the run's row, so workers' commits do not wait for each
 * other.
 */
function updateShards(db: Database, attempt: AttemptId) {
  return db.updateTable("run_parts").where("run_id", "=", running(db, attempt)).where("attempt", "=", attempt.number);
}

function leaseOn(db: Database, attempt: AttemptId, { lease, ...shard }: NewShard & { lease: number }): ShardLease {
  /** Every write under the lease goes through this check. In a transaction it also locks the shard's row. */
  async function update(on: Database, change: Updateable<DatabaseTables["run_parts"]>): Promise<void> {
    const { numUpdatedRows } = await updateShards(on, attempt)
      .set({ ...change, lease })
      .where((eb) => eb.and({ position: shard.position, lease }))
      .where("held_until", "is not", null)
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) throw new TunesmithError("conflict", `A shard of run ${attempt.run} was taken away.`);
  }

  function saveProgress(write: (tx: Database) => Promise<void>, samples?: readonly Sample[]): Promise<void> {
    return db.transaction().execute(async (tx) => {
      await clearCrashes(tx, attempt.run, samples);
      await update(tx, {});
      await write(tx);
    });
  }

  return {
    ...shard,
    renew: (until, done) => update(db, { held_until: timeOf(until), done }),
    addSamples(samples) {
      const items = samples.map((sample) => [sample.index, sample] as const);
      return saveProgress((tx) => putItems(tx, "run_samples", attempt.run, items), samples);
    },
    keepReplies: (replies) => saveProgress((tx) => new SqlReplyCache(tx).put(replies)),
    finish: (outputs) => update(db, { held_until: null, done: shard.items.length, outputs: JSON.stringify(outputs) }),
    fail: ({ code, message }) => update(db, { held_until: null, error: JSON.stringify({ code, message }) }),
  };
}
