import { type Kysely, type Migration, Migrator, sql } from "kysely";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { isSqlite } from "../queries.ts";
import type { Database } from "../tables.ts";
import { runsAndDatasets } from "./001-runs-and-datasets.ts";
import { leaderboards } from "./002-leaderboards.ts";
import { runAnnotations } from "./003-run-annotations.ts";
import { runParts } from "./004-run-parts.ts";
import { sharedLimits } from "./005-shared-limits.ts";
import { apiKeys } from "./006-api-keys.ts";
import { leftovers } from "./007-leftovers.ts";
import { requeuedAt } from "./008-requeued-at.ts";
import { draftHeartbeats } from "./009-draft-heartbeats.ts";
import { replyUsers } from "./010-reply-users.ts";

/** Migrations are applied in name order. Never change one that has been released: add another. */
const MIGRATIONS: Record<string, (db: Kysely<unknown>) => Promise<void>> = {
  "001-runs-and-datasets": runsAndDatasets,
  "002-leaderboards": leaderboards,
  "003-run-annotations": runAnnotations,
  "004-run-parts": runParts,
  "005-shared-limits": sharedLimits,
  "006-api-keys": apiKeys,
  "007-leftovers": leftovers,
  "008-requeued-at": requeuedAt,
  "009-draft-heartbeats": draftHeartbeats,
  "010-reply-users": replyUsers,
};

export const MIGRATION_NAMES = Object.keys(MIGRATIONS).sort();

/** The names of the applied migrations, in order. The list is empty for a new database. */
export async function appliedMigrations(db: Database): Promise<string[]> {
  const table = isSqlite(db)
    ? sql`select 1 from sqlite_master where name = 'kysely_migration'`
    : sql`select 1 where to_regclass('kysely_migration') is not null`;
  if ((await table.execute(db)).rows.length === 0) return [];
  const { rows } = await sql<{ name: string }>`select name from kysely_migration`.execute(db);
  return rows.map(({ name }) => name).sort();
}

/** Whether this version of tunesmith, or an earlier one, would have applied exactly these migrations. */
export function isKnownSchema(applied: readonly string[]): boolean {
  return applied.every((name, i) => name === MIGRATION_NAMES[i]);
}

/** Applies the migrations up to and including `last`, or all of them by default. */
export async function migrate(db: Database, last?: string): Promise<void> {
  const migrations = Object.entries(MIGRATIONS)
    .filter(([name]) => name <= (last ?? name))
    .map(([name, up]): [string, Migration] => [name, { up }]);
  // Most starts have nothing to migrate. Returning early avoids a lock that a PostgreSQL restart could interrupt.
  if ((await appliedMigrations(db)).join() === migrations.map(([name]) => name).join()) return;
  const provider = { getMigrations: async () => Object.fromEntries(migrations) };
  const { error } = await new Migrator({ db, provider }).migrateToLatest();
  if (!error) return;
  if (error instanceof TunesmithError) throw error;
  throw new TunesmithError(
    "invalid_config",
    `The database cannot be brought up to date (${messageOf(error)}). If a newer tunesmith wrote it, upgrade.`,
    { cause: error },
  );
}
