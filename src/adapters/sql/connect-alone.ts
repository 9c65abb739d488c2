import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Kysely, PostgresDialect } from "kysely";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { DatabaseSettings } from "../../domain/storage/database-settings.ts";
import { connectLibsql } from "./libsql.ts";
import { databaseFile, postgresUrl } from "./open-database.ts";
import type { Database, Tables } from "./tables.ts";

const CONNECT_MS = 10_000;

interface Settings {
  readonly database: DatabaseSettings;
  readonly env: Readonly<Record<string, string | undefined>>;
}

/**
 * One connection to the database as it is, for a command that is not the service: nothing is migrated. Only `write`
 * makes the embedded database. A `glance` leaves not even SQLite's log files behind, and is for a few quick queries.
 */
export function connectAlone(settings: Settings, dataDir: string, use: "write"): Promise<Database>;
export function connectAlone(
  settings: Settings,
  dataDir: string,
  use: "read" | "glance",
): Promise<Database | undefined>;
export async function connectAlone(
  { database, env }: Settings,
  dataDir: string,
  use: "write" | "read" | "glance",
): Promise<Database | undefined> {
  if (database.type === "postgres") return connectToServer(postgresUrl(database, env), database.url_env);
  const path = databaseFile(dataDir);
  if (use === "write") return connectLibsql(path);
  if (!existsSync(path)) return undefined;
  // Without a log, nobody has it open.
  const mode = use === "glance" && !existsSync(`${path}-wal`) ? "immutable=1" : "mode=ro";
  return connectLibsql(`${pathToFileURL(path).href}?${mode}`, { readOnly: true });
}

/** Unlike a service, it does not wait for a server that is away. It stays connected, so that others see it. */
async function connectToServer(connectionString: string, variable: string): Promise<Database> {
  const { default: pg } = await import("pg");
  const pool = new pg.Pool({ connectionString, max: 1, idleTimeoutMillis: 0, connectionTimeoutMillis: CONNECT_MS });
  // The query that was under way, or the next, hears of it too.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  try {
    (await pool.connect()).release();
  } catch (cause) {
    const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    const message = `Cannot connect to PostgreSQL (${reason}). Check that it is running, and the URL in ${variable}.`;
    throw new TunesmithError("storage_unavailable", message, { cause });
  }
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
}
