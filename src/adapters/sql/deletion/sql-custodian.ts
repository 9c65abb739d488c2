import type { Custodian, Holdings } from "../../../ports/custodian.ts";
import { removeRepliesOf, removeRepliesOfUnknownRuns } from "../calls/remove-replies.ts";
import { shrink } from "../libsql/shrink.ts";
import { SqlRunStore } from "../runs/sql-run-store.ts";
import { SqlDatasetStore } from "../stores/sql-dataset-store.ts";
import { SqlLeaderboardStore } from "../stores/sql-leaderboard-store.ts";
import type { Database } from "../tables.ts";
import { lockHoldings } from "./needs.ts";
import { removeRows } from "./remove-rows.ts";

export class SqlCustodian implements Custodian {
  constructor(private readonly db: Database) {}

  exclusively<T>(work: (holdings: Holdings) => Promise<T>): Promise<T> {
    return this.db.transaction().execute(async (tx) => {
      await lockHoldings(tx);
      return work(holdingsIn(tx));
    });
  }

  async sweep(removeFiles: (run: string) => Promise<void>): Promise<void> {
    const leftovers = await this.db.selectFrom("leftovers").selectAll().orderBy("kind").execute();
    if (leftovers.length > 0) await removeRepliesOfUnknownRuns(this.db);
    // Rows first, so that an object store which is down does not hold them up.
    for (const { kind, id } of leftovers) {
      await (kind === "run" ? removeRunRows(this.db, id) : removeRows(this.db, "dataset_rows", Number(id)));
    }
    for (const { kind, id } of leftovers) {
      if (kind === "run") await removeFiles(id);
      await this.db.deleteFrom("leftovers").where("kind", "=", kind).where("id", "=", id).execute();
    }
    await shrink(this.db);
  }
}

async function removeRunRows(db: Database, id: string): Promise<void> {
  for (const table of ["run_samples", "run_metrics"] as const) await removeRows(db, table, id);
  await removeRepliesOf(db, id);
  // Its parts follow by their foreign key.
  await db.deleteFrom("runs").where("id", "=", id).execute();
}

function holdingsIn(tx: Database): Holdings {
  const runs = new SqlRunStore(tx);
  return {
    runs,
    datasets: new SqlDatasetStore(tx),
    boards: new SqlLeaderboardStore(tx),

    async *runsMentioning(texts) {
      const found = await tx
        .selectFrom("runs")
        .select("id")
        .where((eb) =>
          eb.or(texts.flatMap((text) => [eb("spec", "like", `%${text}%`), eb("models", "like", `%${text}%`)])),
        )
        .orderBy("position", "desc")
        .execute();
      for (const { id } of found) {
        const run = await runs.find(id);
        if (run) yield { run, models: await runs.models(id) };
      }
    },

    removeRun: (id) => runs.remove(id),

    async removeDataset({ name, version }) {
      const { content_id } = await tx
        .deleteFrom("datasets")
        .where("name", "=", name)
        .where("version", "=", version)
        .returning("content_id")
        .executeTakeFirstOrThrow();
      await tx
        .insertInto("leftovers")
        .values({ kind: "dataset", id: String(content_id) })
        .execute();
    },
  };
}
