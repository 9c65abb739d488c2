import { type Migration, Migrator, sql } from "kysely";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { MIGRATIONS } from "./migrations.ts";
import { isSqlite } from "./queries.ts";
import type { Database } from "./tables.ts";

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
