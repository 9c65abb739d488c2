import { type Kysely, sql } from "kysely";
import { connectLibsql } from "../libsql/libsql.ts";
import { migrate } from "../migrations/migrate.ts";
import type { Database, Tables } from "../tables.ts";

/** What live processes tell each other, which means nothing once they are gone. Every other table is backed up. */
const TRANSIENT_TABLES: readonly (keyof Tables)[] = ["run_parts", "rated_providers", "rated_calls", "reservations"];

export type UntypedRow = Record<string, string | number | null>;

export interface BackupTable {
  readonly name: string;
  /** The columns of its primary key. */
  readonly key: readonly string[];
}

/** For tables that are known only by their names. */
export function untyped(db: Database): Kysely<Record<string, UntypedRow>> {
  return db as unknown as Kysely<Record<string, UntypedRow>>;
}

/**
 * The tables to back up, each after those that it refers to. They are read off a database made for the purpose by
 * the same migrations, which finds new tables unasked, works for any dialect, and leaves out other programs' tables.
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
