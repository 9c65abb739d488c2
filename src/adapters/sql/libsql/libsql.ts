import { existsSync } from "node:fs";
import { Kysely, SqliteAdapter, SqliteDialect } from "kysely";
import Libsql from "libsql";
import { migrate } from "../migrate.ts";
import type { Database, DatabaseTables } from "../tables.ts";
import { LibsqlConnection } from "./libsql-connection.ts";
import { MARK_SECURE_DELETE } from "./shrink.ts";

/** Tells kysely that SQLite can roll back schema changes, so that a crash never leaves half a migration. */
class TransactionalAdapter extends SqliteAdapter {
  override get supportsTransactionalDdl(): boolean {
    return true;
  }
}

class LibsqlDialect extends SqliteDialect {
  override createAdapter(): SqliteAdapter {
    return new TransactionalAdapter();
  }
}

/** Opens or creates the embedded database and migrates it. If `dataDir` is given, disk space is reserved there. */
export async function openLibsql(path: string, dataDir?: string): Promise<Database> {
  const db = connectLibsql(path, { dataDir });
  await migrate(db);
  return db;
}

/** Opens the embedded database without migrating it. */
export function connectLibsql(
  path: string,
  { dataDir, readOnly }: { dataDir?: string; readOnly?: boolean } = {},
): Database {
  const isNew = !existsSync(path);
  const connection = new LibsqlConnection(new Libsql(path), dataDir);
  // Wait for locks, because a backup locks the file for a moment when it opens or closes it.
  connection.setUp("PRAGMA busy_timeout = 1000");
  if (!readOnly) {
    // Incremental vacuum lets the file shrink in steps. It can only be turned on like this before tables exist.
    if (isNew) connection.setUp(`PRAGMA auto_vacuum = INCREMENTAL; ${MARK_SECURE_DELETE}`);
    connection.setUp("PRAGMA secure_delete = ON");
    connection.setUp("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  }
  return new Kysely<DatabaseTables>({ dialect: new LibsqlDialect({ database: connection }) });
}
