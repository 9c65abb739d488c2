import { sql } from "kysely";
import type { Mutex } from "../../ports/mutex.ts";
import { isSqlite } from "./queries.ts";
import type { Database } from "./tables.ts";

/** A PostgreSQL advisory lock, released if its process dies. The embedded database has one process and needs none. */
export function databaseMutex(db: Database, name: string): Mutex {
  if (isSqlite(db)) return (work) => work();
  const key = sql`hashtextextended(${name}, 0)`;
  return (work) =>
    db.connection().execute(async (connection) => {
      await sql`select pg_advisory_lock(${key})`.execute(connection);
      try {
        return await work();
      } finally {
        await sql`select pg_advisory_unlock(${key})`.execute(connection);
      }
    });
}
