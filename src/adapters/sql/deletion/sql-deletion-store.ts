import type { DeletionStore, LockedStores } from "../../../ports/deletion-store.ts";
import { removeRepliesOf, removeRepliesOfUnknownRuns } from "../calls/remove-replies.ts";
import { shrink } from "../libsql/shrink.ts";
import { SqlRunStore } from "../runs/sql-run-store.ts";
import { SqlDatasetStore } from "../stores/sql-dataset-store.ts";
import { SqlLeaderboardStore } from "../stores/sql-leaderboard-store.ts";
import type { Database } from "../tables.ts";
import { lockDeletions } from "./locks.ts";
import { removeRows } from "./remove-rows.ts";

export class SqlDeletionStore implements DeletionStore {
  constructor(private readonly db: Database) {}

  exclusively<T>(work: (stores: LockedStores) => Promise<T>): Promise<T> {
    return this.db.transaction().execute(async (tx) => {
      await lockDeletions(tx);
      return work(storesIn(tx));
    });
  }

  async sweep(removeFiles: (run: string) => Promise<void>): Promise<void> {
    const leftovers = await this.db.selectFrom("leftovers").selectAll().orderBy("kind").execute();
    if (leftovers.length > 0) await removeRepliesOfUnknownRuns(this.db);
    // Delete rows before files, so that an unavailable artifact store does not delay freeing the database.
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
  // The run's shards are deleted with it, through their foreign key.
  await db.deleteFrom("runs").where("id", "=", id).execute();
}

function storesIn(tx: Database): LockedStores {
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
