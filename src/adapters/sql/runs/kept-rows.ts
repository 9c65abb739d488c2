import type { SelectQueryBuilder } from "kysely";
import { TunesmithError } from "../../../domain/errors.ts";
import { isChatOnly, type PinnedModels } from "../../../domain/models/pinned-model.ts";
import { type Checkpoint, runOfCheckpoint } from "../../../domain/runs/checkpoint.ts";
import type { Database, DatabaseTables } from "../tables.ts";

/**
 * The position at which a removed checkpoint's row is kept until its files are gone too, so that a crash in between
 * leaves a record of them. Other checkpoints have their step as their position.
 */
export function removedPosition(step: number): number {
  return -1 - step;
}

export function keptCheckpoints(db: Database) {
  return db.selectFrom("run_checkpoints").where("position", ">=", 0);
}

/** Refuses models whose checkpoint was removed after they were pinned. Call it while holding the lock on deletions. */
export async function requireCheckpoints(tx: Database, models: PinnedModels): Promise<void> {
  for (const [name, model] of Object.entries(models)) {
    if (isChatOnly(model) || model.samplerPath === undefined) continue;
    const run = runOfCheckpoint(model.checkpoint ?? name);
    if (!run) continue;
    const rows = await keptCheckpoints(tx).select("body").where("run_id", "=", run).execute();
    if (rows.some(({ body }) => (JSON.parse(body) as Checkpoint).sampler_path === model.samplerPath)) continue;
    throw new TunesmithError("conflict", `This needs checkpoint ${name}, which has just been deleted. Choose another.`);
  }
}

/** Selects the runs, leaving out those that have been deleted but whose rows are not yet removed. */
export function keptRuns(db: Database): SelectQueryBuilder<DatabaseTables, "runs", object> {
  return db.selectFrom("runs").where("status", "!=", "deleted");
}
