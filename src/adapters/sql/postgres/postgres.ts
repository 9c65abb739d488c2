import { Kysely, type PostgresPool as Pool, PostgresDialect, sql } from "kysely";
import { TunesmithError } from "../../../domain/errors.ts";
import { migrate } from "../migrations/migrate.ts";
import type { Database, Tables } from "../tables.ts";
import { PostgresPool } from "./postgres-pool.ts";

export interface PoolOptions {
  readonly connections: number;
  /** How long a query waits for a server that is unavailable. */
  readonly wait_seconds: number;
}

/** A process that freezes inside a transaction holds its locks, and so holds up its successor, for this long. */
const FROZEN_MS = 30_000;

/** Connects, and brings the database up to date. Any number of processes may do so at once. */
export async function openPostgres(url: string, options: PoolOptions): Promise<Database> {
  const db = connectPostgres(url, options, FROZEN_MS);
  try {
    await checkEncoding(db);
    await migrate(db);
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

/** With its schema as it is. */
export function connectPostgres(url: string, options: PoolOptions, idleTransactionMs?: number): Database {
  const config = { max: options.connections, idle_in_transaction_session_timeout: idleTransactionMs };
  const pool = new PostgresPool(url, config, options.wait_seconds * 1000);
  // kysely's type asks for cursors too, which only its streaming would use.
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool: pool as unknown as Pool }) });
}

export async function checkEncoding(db: Database): Promise<void> {
  const setting = sql<string>`current_setting('server_encoding')`.as("encoding");
  const { encoding } = await db.selectNoFrom(setting).executeTakeFirstOrThrow();
  // SQL_ASCII stores whatever bytes it is given.
  if (encoding === "UTF8" || encoding === "SQL_ASCII") return;
  const message = `The database's encoding, ${encoding}, cannot hold all text. Make one with \`createdb -E UTF8 -T template0\`.`;
  throw new TunesmithError("invalid_config", message);
}
