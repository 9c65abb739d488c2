import { type Kysely, type Migration, Migrator } from "kysely";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Database } from "../tables.ts";
import { runsAndDatasets } from "./001-runs-and-datasets.ts";
import { leaderboards } from "./002-leaderboards.ts";
import { runAnnotations } from "./003-run-annotations.ts";
import { runParts } from "./005-run-parts.ts";
import { sharedLimits } from "./006-shared-limits.ts";
import { requeuedAt } from "./009-requeued-at.ts";

/** Applied in name order. Once released, a migration never changes: add another. */
const MIGRATIONS: Record<string, (db: Kysely<unknown>) => Promise<void>> = {
  "001-runs-and-datasets": runsAndDatasets,
  "002-leaderboards": leaderboards,
  "003-run-annotations": runAnnotations,
  "005-run-parts": runParts,
  "006-shared-limits": sharedLimits,
  "009-requeued-at": requeuedAt,
};

export async function migrate(db: Database): Promise<void> {
  const migrations = Object.entries(MIGRATIONS).map(([name, up]): [string, Migration] => [name, { up }]);
  const provider = { getMigrations: async () => Object.fromEntries(migrations) };
  const { error } = await new Migrator({ db, provider }).migrateToLatest();
  if (!error) return;
  throw new TunesmithError(
    "invalid_config",
    `The database cannot be brought up to date (${messageOf(error)}). If a newer tunesmith wrote it, upgrade.`,
    { cause: error },
  );
}
