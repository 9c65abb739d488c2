import { type Kysely, sql } from "kysely";
import { chunks } from "../../../domain/collections.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import type { TableRows } from "../../../ports/backup.ts";
import { connectLibsql } from "../libsql/libsql.ts";
import { migrate } from "../migrate.ts";
import { STATEMENT_ROWS } from "../queries.ts";
import type { Database, DatabaseTables } from "../tables.ts";

/** Tables that only coordinate running processes, and are not backed up. Every other table is. */
const TRANSIENT_TABLES: readonly (keyof DatabaseTables)[] = [
  "run_parts",
  "rated_providers",
  "rated_calls",
  "reservations",
];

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

const PART_CHARS = 2_000_000;
const FIRST_PART_ROWS = 4;
/** The most parameters in one statement, which is below the limits of both SQLite and PostgreSQL. */
const STATEMENT_PARAMETERS = 30_000;

export async function countRows(db: Database, layout: readonly BackupTable[]): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for (const { name } of layout) {
    const all = untyped(db).selectFrom(name);
    counts[name] = Number((await all.select((eb) => eb.fn.countAll().as("rows")).executeTakeFirstOrThrow()).rows);
  }
  return counts;
}

/** Reads tables in pages. A row may take bytes or megabytes, so each page's size is based on the previous page. */
export async function* readRows(db: Database, layout: readonly BackupTable[]): AsyncGenerator<TableRows> {
  for (const { name, key } of layout) {
    const columns = sql.join(key.map((column) => sql.ref(column)));
    const all = untyped(db).selectFrom(name).selectAll().orderBy(columns);
    for (let rest = all, limit = FIRST_PART_ROWS; ; ) {
      const rows: UntypedRow[] = await rest.limit(limit).execute();
      const last = rows.at(-1);
      if (!last) break;
      yield { table: name, rows };
      rest = all.where(sql<boolean>`(${columns}) > (${sql.join(key.map((column) => last[column]))})`);
      const fitting = Math.ceil((PART_CHARS * rows.length) / sum(rows.map(charsOf)));
      limit = Math.min(fitting, 4 * limit, STATEMENT_ROWS);
    }
  }
}

export async function insertRows(db: Database, { table, rows }: TableRows): Promise<void> {
  const width = Object.keys(rows[0] ?? {}).length || 1;
  for (const some of chunks(rows, Math.floor(STATEMENT_PARAMETERS / width))) {
    await untyped(db).insertInto(table).values(some).execute();
  }
}

function charsOf(row: UntypedRow): number {
  return sum(
    Object.entries(row).map(([column, cell]) => {
      if (cell === null || typeof cell !== "object") return String(cell).length;
      throw new Error(`The column ${column} holds neither text nor numbers, which are all that a backup keeps.`);
    }),
  );
}
