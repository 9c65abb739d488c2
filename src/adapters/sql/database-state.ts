import { sql } from "kysely";
import { TunesmithError } from "../../domain/errors.ts";
import type { DatabaseState } from "../../ports/database-state.ts";
import { refuseIfRestoring } from "./backup/unfinished-restore.ts";
import { appliedMigrations, isKnownSchema, MIGRATION_NAMES } from "./migrate.ts";
import { isSqlite } from "./queries.ts";
import type { Database } from "./tables.ts";

/** Describes the database without changing it. Rejects if a service could not start on it. */
export async function databaseState(db: Database): Promise<DatabaseState> {
  const version = isSqlite(db)
    ? sql<string>`'SQLite ' || sqlite_version()`
    : sql<string>`'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)`;
  const { server } = await db.selectNoFrom(version.as("server")).executeTakeFirstOrThrow();
  const applied = await appliedMigrations(db);
  const schema = applied.at(-1);
  if (!isKnownSchema(applied)) {
    throw new TunesmithError(
      "invalid_config",
      `A newer tunesmith wrote the database, up to schema ${schema}. Upgrade.`,
    );
  }
  if (schema !== undefined) await refuseIfRestoring(db);
  const keys = db.selectFrom("api_keys").select("id").where("revoked_at", "is", null);
  const liveKeys = applied.includes("006-api-keys") ? (await keys.execute()).length : 0;
  return { server, schema, pending: MIGRATION_NAMES.length - applied.length, liveKeys };
}
