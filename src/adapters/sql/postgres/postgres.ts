import { Kysely, type PostgresPool as Pool, PostgresDialect, sql } from "kysely";
import { TunesmithError } from "../../../domain/errors.ts";
import { migrate } from "../migrate.ts";
import type { Database, DatabaseTables } from "../tables.ts";
import { PostgresPool } from "./postgres-pool.ts";

export interface PoolOptions {
  readonly connections: number;
  /** How long a query waits for a server that is unavailable. */
  readonly wait_seconds: number;
}

/** How long a frozen process may hold a transaction's locks, and so block the worker that takes over from it. */
const FROZEN_MS = 30_000;

/** Connects to PostgreSQL. The service also migrates the database, which any number of processes may do at once. */
export async function openPostgres(url: string, options: PoolOptions, { isService = true } = {}): Promise<Database> {
  const config = { max: options.connections, idle_in_transaction_session_timeout: isService ? FROZEN_MS : undefined };
  const pool = new PostgresPool(url, config, options.wait_seconds * 1000);
  // The cast is safe: kysely's pool type also requires cursors, which only its streaming queries use.
  const db = new Kysely<DatabaseTables>({ dialect: new PostgresDialect({ pool: pool as unknown as Pool }) });
  try {
    await checkEncoding(db);
    if (isService) await migrate(db);
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

async function checkEncoding(db: Database): Promise<void> {
  const setting = sql<string>`current_setting('server_encoding')`.as("encoding");
  const { encoding } = await db.selectNoFrom(setting).executeTakeFirstOrThrow();
  // SQL_ASCII stores whatever bytes it is given.
  if (encoding === "UTF8" || encoding === "SQL_ASCII") return;
  const message = `The database's encoding, ${encoding}, cannot hold all text. Make one with \`createdb -E UTF8 -T template0\`.`;
  throw new TunesmithError("invalid_config", message);
}
