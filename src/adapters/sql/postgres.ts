import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import type { PostgresSettings } from "../../domain/storage/database-settings.ts";
import { migrate } from "./migrations/migrate.ts";
import type { Database, Tables } from "./tables.ts";

/** Connects, and brings the database up to date. Any number of processes may do so at once. */
export async function openPostgres(url: string, settings: Partial<PostgresSettings> = {}): Promise<Database> {
  const pool = new pg.Pool({ connectionString: url, max: settings.connections });
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  await migrate(db);
  return db;
}
