import { rmSync } from "node:fs";
import { sql } from "kysely";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { badBackup, newerBackup } from "../../../domain/operations/backup-manifest.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import type { RestoreTarget, TableRows } from "../../../ports/backup.ts";
import { connectLibsql } from "../libsql/libsql.ts";
import { appliedMigrations, isKnownSchema, migrate } from "../migrate.ts";
import { isSqlite, nextNumber } from "../queries.ts";
import type { Database } from "../tables.ts";
import { countRows, insertRows, layoutAfter, readRows, untyped } from "./backup-tables.ts";
import { isRestoring, RESTORING } from "./unfinished-restore.ts";

/** Stages a backup's rows in a SQLite file, to migrate them and check constraints before the target is changed. */
export class SqlRestoreTarget implements RestoreTarget {
  private staged: Database | undefined;

  /** `db` must use a single connection, or the check for other users of the database would count our own. */
  constructor(
    private readonly db: Database,
    private readonly stagingFile: string,
  ) {}

  static checkSchema(migrations: readonly string[]): void {
    if (!isKnownSchema(migrations)) throw newerBackup();
  }

  async checkVacant(): Promise<{ interrupted: boolean }> {
    const migrations = await appliedMigrations(this.db);
    await refuseIfOccupied(this.db, migrations);
    return { interrupted: migrations.length > 0 && (await isRestoring(this.db)) };
  }

  async stage(migrations: readonly string[], parts: AsyncIterable<TableRows>): Promise<number> {
    // Remove any staging file that a killed restore left behind.
    rmSync(this.stagingFile, { force: true });
    const staged = connectLibsql(this.stagingFile);
    this.staged = staged;
    // Durability is turned off, because the staging file is not needed after a crash.
    await sql`PRAGMA journal_mode = MEMORY`.execute(staged);
    await sql`PRAGMA synchronous = OFF`.execute(staged);
    await migrate(staged, migrations.at(-1));
    const tables = new Set((await layoutAfter(migrations.at(-1))).map(({ name }) => name));
    for await (const part of parts) {
      if (!tables.has(part.table)) throw badBackup(`its schema has no table ${part.table}`);
      await insertRows(staged, part).catch((cause: unknown) => {
        if (!/constraint|no column/i.test(messageOf(cause))) throw cause;
        throw badBackup(`its rows do not fit the table ${part.table} (${messageOf(cause)})`, cause);
      });
    }
    await migrate(staged);
    return sum(Object.values(await countRows(staged, await layoutAfter(undefined))));
  }

  async begin(): Promise<void> {
    await migrate(this.db);
    await this.db.transaction().execute(async (tx) => {
      await nextNumber(tx, RESTORING);
      // A service may have started while the backup was being checked.
      await refuseIfOccupied(tx, await appliedMigrations(tx));
    });
  }

  async commit(onProgress: (rows: number) => void): Promise<void> {
    const { staged } = this;
    if (!staged) throw new Error("Nothing is staged.");
    const layout = await layoutAfter(undefined);
    await this.db.transaction().execute(async (tx) => {
      const counters = await tx.deleteFrom("counters").returning("name").execute();
      if (!counters.some(({ name }) => name === RESTORING)) {
        throw new TunesmithError("conflict", "Another restore has filled this database meanwhile. Run one at a time.");
      }
      let done = 0;
      for await (const part of readRows(staged, layout)) {
        await insertRows(tx, part);
        done += part.rows.length;
        onProgress(done);
      }
    });
    if (isSqlite(this.db)) await sql`PRAGMA wal_checkpoint(TRUNCATE)`.execute(this.db);
  }

  async close(): Promise<void> {
    await this.staged?.destroy();
    rmSync(this.stagingFile, { force: true });
    await this.db.destroy();
  }
}

async function refuseIfOccupied(db: Database, migrations: readonly string[]): Promise<void> {
  if (!isKnownSchema(migrations)) {
    throw new TunesmithError("conflict", "A newer tunesmith has used this database. Restore into an empty one.");
  }
  const others = await otherConnections(db);
  if (others > 0) {
    const message = `The database is in use, by ${others} other connection(s). Stop every node, then restore.`;
    throw new TunesmithError("conflict", message);
  }
  if (migrations.length === 0) return;
  for (const { name } of await layoutAfter(migrations.at(-1))) {
    if (name === "counters" || !(await untyped(db).selectFrom(name).selectAll().limit(1).executeTakeFirst())) continue;
    const advice = "Restore into a new --data-dir, or a new PostgreSQL database.";
    throw new TunesmithError(
      "conflict",
      `The database holds data (${name}), and a restore overwrites nothing. ${advice}`,
    );
  }
}

/** Counts other clients of the database. The embedded one has none, because the caller has locked the data folder. */
async function otherConnections(db: Database): Promise<number> {
  if (isSqlite(db)) return 0;
  // `usename` excludes autovacuum. It is also one of the few columns that are visible for other users' sessions.
  const { rows } = await sql`
    select pid from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid() and usename is not null`.execute(db);
  return rows.length;
}
