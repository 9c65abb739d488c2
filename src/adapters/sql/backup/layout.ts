import { type Kysely, sql } from "kysely";
import { connectLibsql } from "../libsql/libsql.ts";
import { migrate } from "../migrations/migrate.ts";
import type { Database, Tables } from "../tables.ts";

/** Tables that only coordinate running processes, and are not backed up. Every other table is. */
const TRANSIENT_TABLES: readonly (keyof Tables)[] = ["run_parts", "rated_providers", "rated_calls", "reservations"];

export type UntypedRow = Record<string, string | number | null>;

export interface BackupTable {
  readonly name: string;
  /** The columns of the table's primary key. */
  readonly key: readonly string[];
}

/** The database without table types, for queries on tables whose names are only known at run time. */
export function untyped(db: Database): Kysely<Record<string, UntypedRow>> {
  return db as unknown as Kysely<Record<string, UntypedRow>>;
}

/**
 * Lists the tables to back up, each after those it refers to. They are read from an empty in-memory database with the
 * same migrations, which picks up new tables, works for any dialect and leaves out other programs' tables.
 */
export async function layoutAfter(migration: string | undefined): Promise<BackupTable[]> {
  const db = connectLibsql(":memory:");
  try {
    await migrate(db, migration);
    const placed = new Map<string, BackupTable>();
    const place = async (name: string): Promise<void> => {
      if (placed.has(name)) return;
      const parents = sql<{ name: string }>`select "table" as name from pragma_foreign_key_list(${name})`;
      for (const parent of (await parents.execute(db)).rows) if (parent.name !== name) await place(parent.name);
      const columns = sql<{ name: string }>`select name from pragma_table_info(${name}) where pk > 0 order by pk`;
      const key = (await columns.execute(db)).rows.map((column) => column.name);
      if (key.length === 0) throw new Error(`The table ${name} needs a primary key, by which a backup pages it.`);
      placed.set(name, { name, key });
    };
    for (const { name } of await db.introspection.getTables()) {
      if (!TRANSIENT_TABLES.some((table) => table === name)) await place(name);
    }
    return [...placed.values()];
  } finally {
    await db.destroy();
  }
}
