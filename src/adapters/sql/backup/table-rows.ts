import { sql } from "kysely";
import { chunks } from "../../../domain/collections.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import type { TableRows } from "../../../ports/backup.ts";
import { STATEMENT_ROWS } from "../queries.ts";
import type { Database } from "../tables.ts";
import { type BackupTable, type UntypedRow, untyped } from "./layout.ts";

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
