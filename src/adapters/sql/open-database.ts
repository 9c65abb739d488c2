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

/** Opens the database that the config names, and migrates it. */
export async function openDatabase({ database, env }: DatabaseConfig, dataDir: string): Promise<Database> {
  if (database.type === "libsql") return openLibsql(databaseFile(dataDir), dataDir);
  const url = postgresUrl(database, env);
  const { openPostgres } = await import("./postgres/postgres.ts");
  return openPostgres(url, database);
}

function databaseFile(dataDir: string): string {
  return join(dataDir, "tunesmith.db");
}

/** Reads the PostgreSQL URL from the environment. It may hold a password, so error messages never quote it. */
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

/** Refuses an unescaped / ? or # in a password. Part of it would be parsed as the host, and so appear in errors. */
function isWellFormed(url: string): boolean {
  return /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/.test(url) && URL.canParse(url);
}

/**
 * Opens one connection without migrating, for commands that run outside the service. Only `write` creates the embedded
 * database. `glance` is for a few quick queries, and does not even leave SQLite's log files behind.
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
    const { openPostgres } = await import("./postgres/postgres.ts");
    const wait_seconds = use === "glance" ? 0 : database.wait_seconds;
    return openPostgres(url, { connections: 1, wait_seconds }, { isService: false });
  }
  const path = databaseFile(dataDir);
  if (use === "write") return connectLibsql(path);
  if (!existsSync(path)) return undefined;
  // If there is no write-ahead log, no process has the database open, so it can be read as immutable.
  const mode = use === "glance" && !existsSync(`${path}-wal`) ? "immutable=1" : "mode=ro";
  return connectLibsql(`${pathToFileURL(path).href}?${mode}`, { readOnly: true });
}
