import { parseDatasetRef } from "../../../domain/data/datasets/dataset.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Needs } from "../../../domain/operations/storage/needs.ts";
import { nextNumber } from "../queries.ts";
import { keptRuns } from "../runs/kept-runs.ts";
import type { Database } from "../tables.ts";

/** A counter's row stays locked until the transaction ends, in either database. Take it before any other lock. */
export async function lockHoldings(tx: Database): Promise<void> {
  await nextNumber(tx, "holdings");
}

/** Sees that these are there, and stay until the transaction ends. After that, a deletion finds their new user. */
export async function holdNeeds(tx: Database, needs: Needs | undefined): Promise<void> {
  if (!needs) return;
  await lockHoldings(tx);
  for (const id of new Set(needs.runs)) {
    if (await keptRuns(tx).select("id").where("id", "=", id).executeTakeFirst()) continue;
    throw new TunesmithError("conflict", `This needs run ${id}, which has just been deleted. Choose another.`);
  }
  for (const ref of new Set(needs.datasets)) {
    const { name, version = "" } = parseDatasetRef(ref);
    const dataset = tx.selectFrom("datasets").select("name").where("name", "=", name).where("version", "=", version);
    if (await dataset.executeTakeFirst()) continue;
    throw new TunesmithError("conflict", `This needs dataset ${ref}, which has just been deleted. Add it again.`);
  }
}
