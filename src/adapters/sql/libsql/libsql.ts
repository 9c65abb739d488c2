import { existsSync } from "node:fs";
import { Kysely, SqliteAdapter, SqliteDialect } from "kysely";
import Libsql from "libsql";
import { migrate } from "../migrations/migrate.ts";
import type { Database, Tables } from "../tables.ts";
import { LibsqlConnection } from "./libsql-connection.ts";
import { MARK_SECURE_DELETE } from "./shrink.ts";

/** SQLite can roll back schema changes, though kysely assumes not. With this, a crash never leaves half a migration. */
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

/** Opens or creates the embedded database, and brings it up to date. Given its data folder, it keeps a reserve there. */
export async function openLibsql(path: string, dataDir?: string): Promise<Database> {
  const db = connectLibsql(path, { dataDir });
  await migrate(db);
  return db;
}

/** With its schema as it is. */
export function connectLibsql(
  path: string,
  { dataDir, readOnly }: { dataDir?: string; readOnly?: boolean } = {},
): Database {
  const isNew = !existsSync(path);
  const connection = new LibsqlConnection(new Libsql(path), dataDir);
  // A backup that opens or closes the file locks it for a moment.
  connection.setUp("PRAGMA busy_timeout = 1000");
  if (!readOnly) {
    // So that it can shrink in steps. On a file that has tables this would only be a needless write.
    if (isNew) connection.setUp(`PRAGMA auto_vacuum = INCREMENTAL; ${MARK_SECURE_DELETE}`);
    connection.setUp("PRAGMA secure_delete = ON");
    connection.setUp("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  }
  return new Kysely<Tables>({ dialect: new LibsqlDialect({ database: connection }) });
}
