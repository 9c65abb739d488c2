import { Kysely, SqliteAdapter, SqliteDialect } from "kysely";
import Libsql from "libsql";
import { LibsqlConnection } from "./libsql-connection.ts";
import { migrate } from "./migrations/migrate.ts";
import type { Database, Tables } from "./tables.ts";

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
  const connection = new LibsqlConnection(new Libsql(path), dataDir);
  connection.setUp("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  const db = new Kysely<Tables>({ dialect: new LibsqlDialect({ database: connection }) });
  await migrate(db);
  return db;
}
