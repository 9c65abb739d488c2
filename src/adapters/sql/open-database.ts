import { join } from "node:path";
import { TunesmithError } from "../../domain/errors.ts";
import type { Environment } from "../../domain/operations/access/environment.ts";
import type { DatabaseSettings, PostgresSettings } from "../../domain/operations/storage/database-settings.ts";
import { openLibsql } from "./libsql/libsql.ts";
import type { Database } from "./tables.ts";

/** The database that the config names, brought up to date. */
export async function openDatabase(
  { database, env }: { database: DatabaseSettings; env: Environment },
  dataDir: string,
): Promise<Database> {
  if (database.type === "libsql") return openLibsql(databaseFile(dataDir), dataDir);
  const url = postgresUrl(database, env);
  const { openPostgres } = await import("./postgres/postgres.ts");
  return openPostgres(url, database);
}

export function databaseFile(dataDir: string): string {
  return join(dataDir, "tunesmith.db");
}

/** The URL may hold a password, so no message repeats it. */
export function postgresUrl({ url_env }: PostgresSettings, env: Environment): string {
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
