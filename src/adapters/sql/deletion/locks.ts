import { parseDatasetRef } from "../../../domain/data/datasets/dataset.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { StoredDependencies } from "../../../domain/operations/storage/dependencies.ts";
import { nextNumber } from "../queries.ts";
import { keptRuns } from "../runs/kept-rows.ts";
import type { Database } from "../tables.ts";

/** Takes the lock that deletions hold, by writing a counter's row. Take it before any other lock in the transaction. */
export async function lockDeletions(tx: Database): Promise<void> {
  await nextNumber(tx, "holdings");
}

/** Checks that the dependencies exist, and blocks deletions until the transaction has stored their new dependent. */
export async function lockDependencies(tx: Database, dependencies: StoredDependencies | undefined): Promise<void> {
  if (!dependencies) return;
  await lockDeletions(tx);
  for (const id of new Set(dependencies.runs)) {
    if (await keptRuns(tx).select("id").where("id", "=", id).executeTakeFirst()) continue;
    throw new TunesmithError("conflict", `This needs run ${id}, which has just been deleted. Choose another.`);
  }
  for (const ref of new Set(dependencies.datasets)) {
    const { name, version = "" } = parseDatasetRef(ref);
    const dataset = tx.selectFrom("datasets").select("name").where("name", "=", name).where("version", "=", version);
    if (await dataset.executeTakeFirst()) continue;
    throw new TunesmithError("conflict", `This needs dataset ${ref}, which has just been deleted. Add it again.`);
  }
}
