import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Environment } from "../../domain/operations/access/environment.ts";
import type { DatabaseSettings } from "../../domain/operations/storage/database-settings.ts";
import { connectLibsql } from "./libsql/libsql.ts";
import { databaseFile, postgresUrl } from "./open-database.ts";
import type { Database } from "./tables.ts";

interface Settings {
  readonly database: DatabaseSettings;
  readonly env: Environment;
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
