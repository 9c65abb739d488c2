import { type SelectQueryBuilder, SqliteAdapter, sql } from "kysely";
import type { Page, PageRequest } from "../../domain/page.ts";
import { pageOfRows, positionOf } from "../shared/position-paging.ts";
import type { Database, DatabaseTables } from "./tables.ts";

/** The most rows or ids in one statement, which keeps it far below either database's limit on parameters. */
export const STATEMENT_ROWS = 1000;

export function isSqlite(db: Database): boolean {
  return db.getExecutor().adapter instanceof SqliteAdapter;
}

/** Runs `work` in `db` if that is already a transaction, and otherwise in a new one. */
export function inTransaction<T>(db: Database, work: (tx: Database) => Promise<T>): Promise<T> {
  return db.isTransaction ? work(db) : db.transaction().execute(work);
}

/** Increments a named counter, starting at 1. It replaces auto-increment columns, whose syntax is not portable. */
export async function nextNumber(db: Database, name: string): Promise<number> {
  const { value } = await db
    .insertInto("counters")
    .values({ name, value: 1 })
    .onConflict((conflict) => conflict.column("name").doUpdateSet((eb) => ({ value: eb("counters.value", "+", 1) })))
    .returning("value")
    .executeTakeFirstOrThrow();
  return value;
}

/** Formats an id such as `e001`. Numbers above 999 take more digits. */
export function serialId(prefix: string, number: number): string {
  return prefix + String(number).padStart(3, "0");
}

/** Pages by the `position` column rather than by offset, so that a late page costs no more than the first. */
export async function pageOf<Table extends keyof DatabaseTables, Row extends { position: number }, Item>(
  query: SelectQueryBuilder<DatabaseTables, Table, Row>,
  order: "asc" | "desc",
  { limit, cursor }: PageRequest,
  toItem: (row: Row) => Item,
): Promise<Page<Item>> {
  const rest = query.$if(cursor !== undefined, (all) =>
    all.where(sql<boolean>`${sql.ref("position")} ${order === "asc" ? sql`>` : sql`<`} ${positionOf(cursor, 9)}`),
  );
  const rows = (await rest
    .orderBy(sql.ref("position"), order)
    .limit(limit + 1)
    .execute()) as Row[];
  return pageOfRows(rows, limit, toItem);
}

/** The database's time in milliseconds since 1970. Expiry is timed by it, because workers' clocks may disagree. */
export async function databaseTime(db: Database): Promise<number> {
  const seconds = isSqlite(db) ? sql`unixepoch('subsec')` : sql`extract(epoch from clock_timestamp())`;
  const { now } = await db
    .selectNoFrom(sql<number>`cast(${seconds} * 1000 as double precision)`.as("now"))
    .executeTakeFirstOrThrow();
  return now;
}

/**
 * Makes a query parameter acceptable to both databases. PostgreSQL refuses NUL in text, so it becomes U+FFFD, as a lone
 * surrogate does in UTF-8. User data is unaffected, because it is stored as JSON, which escapes both.
 */
export function storable(parameter: unknown): unknown {
  return typeof parameter === "string" ? parameter.replaceAll("\0", "\uFFFD") : parameter;
}
