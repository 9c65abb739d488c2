import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { connectLibsql, openLibsql } from "./libsql/libsql.ts";
import type { PoolOptions } from "./postgres/postgres.ts";
import type { Database } from "./tables.ts";

/** The parts of the config that say which database to open. */
interface DatabaseConfig {
  readonly database:
    | { readonly type: "libsql" }
    | ({ readonly type: "postgres"; readonly url_env: string } & PoolOptions);
  readonly env: EnvVars;
}

/** The database that the config names, brought up to date. */
export async function openDatabase({ database, env }: DatabaseConfig, dataDir: string): Promise<Database> {
  if (database.type === "libsql") return openLibsql(databaseFile(dataDir), dataDir);
  const url = postgresUrl(database, env);
  const { openPostgres } = await import("./postgres/postgres.ts");
  return openPostgres(url, database);
}

export function databaseFile(dataDir: string): string {
  return join(dataDir, "tunesmith.db");
}

/** The URL may hold a password, so no message repeats it. */
export function postgresUrl({ url_env }: { url_env: string }, env: EnvVars): string {
  const url = env[url_env]?.trim();
  if (url && isWellFormed(url)) return url;
  throw new TunesmithError(
    "invalid_config",
    `database.url_env: ${url_env} ${url ? "does not hold a PostgreSQL URL" : "is not set"}. Set it, in the ` +
      "environment or .env, to postgres://USER:PASSWORD@HOST:5432/DATABASE, with any / ? # or % in the password " +
      "percent-encoded.",
  );
}

/** With a bare / ? or # in the password, the parser takes parts of it for the host and the database, which errors name. */
function isWellFormed(url: string): boolean {
  return /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/.test(url) && URL.canParse(url);
}

/**
 * One connection to the database as it is, for a command that is not the service: nothing is migrated. Only `write`
 * makes the embedded database. A `glance` leaves not even SQLite's log files behind, and is for a few quick queries.
 */
export function connectAlone(config: DatabaseConfig, dataDir: string, use: "write"): Promise<Database>;
export function connectAlone(
  config: DatabaseConfig,
  dataDir: string,
  use: "read" | "glance",
): Promise<Database | undefined>;
export async function connectAlone(
  { database, env }: DatabaseConfig,
  dataDir: string,
  use: "write" | "read" | "glance",
): Promise<Database | undefined> {
  if (database.type === "postgres") {
    const url = postgresUrl(database, env);
    const { checkEncoding, connectPostgres } = await import("./postgres/postgres.ts");
    const db = connectPostgres(url, { connections: 1, wait_seconds: use === "glance" ? 0 : database.wait_seconds });
    await checkEncoding(db).catch(async (error: unknown) => {
      await db.destroy();
      throw error;
    });
    return db;
  }
  const path = databaseFile(dataDir);
  if (use === "write") return connectLibsql(path);
  if (!existsSync(path)) return undefined;
  // Without a log, nobody has it open.
  const mode = use === "glance" && !existsSync(`${path}-wal`) ? "immutable=1" : "mode=ro";
  return connectLibsql(`${pathToFileURL(path).href}?${mode}`, { readOnly: true });
}
