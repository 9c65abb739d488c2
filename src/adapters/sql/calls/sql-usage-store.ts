import { sql } from "kysely";
import { LEASE_MS } from "../../../domain/models/calls/rates.ts";
import { NO_USAGE, USAGE_COUNTS, type UsageEntry } from "../../../domain/models/calls/usage.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { BudgetReservation, UsageFilter, UsageStore } from "../../../ports/usage-store.ts";
import { databaseTime, nextNumber, pageOf } from "../queries.ts";
import type { Database } from "../tables.ts";

/** The `run_id` of usage outside any run. It cannot be null, because it is part of the primary key. */
const NO_RUN = "";

export class SqlUsageStore implements UsageStore {
  constructor(private readonly db: Database) {}

  async add(entries: readonly UsageEntry[]): Promise<void> {
    for (const entry of entries) {
      if (await this.increase(entry)) continue;
      const position = await nextNumber(this.db, "usage");
      await this.db
        .insertInto("usage")
        .values({ ...NO_USAGE, run_id: entry.run_id ?? NO_RUN, model: entry.model, position })
        .onConflict((conflict) => conflict.columns(["run_id", "model"]).doNothing())
        .execute();
      await this.increase(entry);
    }
  }

  list({ run_id, model }: UsageFilter, page: PageRequest): Promise<Page<UsageEntry>> {
    let query = this.db.selectFrom("usage").selectAll();
    if (run_id !== undefined) query = query.where("run_id", "=", run_id);
    if (model !== undefined) query = query.where("model", "=", model);
    return pageOf(query, "desc", page, ({ position: _, ...row }) => ({ ...row, run_id: row.run_id || null }));
  }

  reserve({ id, runId, amount }: BudgetReservation, cap: number): Promise<"reserved" | "busy" | "spent"> {
    return this.db.transaction().execute(async (tx) => {
      const fits = amount <= cap && (await commit(tx, runId, amount, cap));
      const now = await databaseTime(tx);
      if (fits) {
        await tx
          .insertInto("reservations")
          .values({ run_id: runId, id, lapses_at: now + LEASE_MS })
          .execute();
        return "reserved";
      }
      const live = tx.selectFrom("reservations").select("id").where("run_id", "=", runId).where("lapses_at", ">", now);
      return (await live.limit(1).executeTakeFirst()) ? "busy" : "spent";
    });
  }

  async renew({ id, runId }: BudgetReservation): Promise<void> {
    await this.db
      .updateTable("reservations")
      .set({ lapses_at: (await databaseTime(this.db)) + LEASE_MS })
      .where("run_id", "=", runId)
      .where("id", "=", id)
      .execute();
  }

  settle({ id, runId, amount }: BudgetReservation, charged: number): Promise<void> {
    return this.db.transaction().execute(async (tx) => {
      // Lock the budget before the reservation. Deleting a run uses that order, and the reverse could deadlock.
      await tx
        .updateTable("budgets")
        .set((eb) => ({ nanodollars: eb("nanodollars", "+", charged - amount) }))
        .where(
          "run_id",
          "in",
          tx.selectFrom("reservations").select("run_id").where("run_id", "=", runId).where("id", "=", id),
        )
        .execute();
      await tx.deleteFrom("reservations").where("run_id", "=", runId).where("id", "=", id).execute();
    });
  }

  /** Adds an entry to its totals. Returns false if the totals have no row yet. */
  private async increase(entry: UsageEntry): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable("usage")
      .set((eb) => Object.fromEntries(USAGE_COUNTS.map((count) => [count, eb(count, "+", entry[count])])))
      .where("run_id", "=", entry.run_id ?? NO_RUN)
      .where("model", "=", entry.model)
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }
}

/** Adds to a run's spending if that fits the cap. It locks the budget either way, so no refund can race the answer. */
async function commit(tx: Database, runId: string, amount: number, cap: number): Promise<boolean> {
  const raised = sql<number>`${sql.ref("budgets.nanodollars")} + ${amount}`;
  const row = await tx
    .insertInto("budgets")
    .values({ run_id: runId, nanodollars: amount })
    .onConflict((conflict) => conflict.column("run_id").doUpdateSet({ nanodollars: raised }).where(raised, "<=", cap))
    .returning("run_id")
    .executeTakeFirst();
  return row !== undefined;
}
