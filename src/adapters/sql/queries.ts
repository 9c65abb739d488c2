import { type SelectQueryBuilder, SqliteAdapter, sql } from "kysely";
import { TunesmithError } from "../../domain/errors.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import type { Database, Tables } from "./tables.ts";

/** Rows or ids in one statement: far below either database's limit on parameters. */
export const STATEMENT_ROWS = 1000;

export function isSqlite(db: Database): boolean {
  return db.getExecutor().adapter instanceof SqliteAdapter;
}

/** In the caller's transaction, if `db` is one. */
export function inTransaction<T>(db: Database, work: (tx: Database) => Promise<T>): Promise<T> {
  return db.isTransaction ? work(db) : db.transaction().execute(work);
}

/** 1, 2, 3... for each name. Stands in for auto-increment columns, whose syntax is not portable. */
export async function nextNumber(db: Database, name: string): Promise<number> {
  const { value } = await db
    .insertInto("counters")
    .values({ name, value: 1 })
    .onConflict((conflict) => conflict.column("name").doUpdateSet((eb) => ({ value: eb("counters.value", "+", 1) })))
    .returning("value")
    .executeTakeFirstOrThrow();
  return value;
}

/** Such as `e001`. It grows past three digits. */
export function serialId(prefix: string, number: number): string {
  return prefix + String(number).padStart(3, "0");
}

/** Pages by the `position` column rather than by offset, so that a late page costs no more than the first. */
export async function pageOf<Table extends keyof Tables, Row extends { position: number }, Item>(
  query: SelectQueryBuilder<Tables, Table, Row>,
  order: "asc" | "desc",
  { limit, cursor }: PageRequest,
  toItem: (row: Row) => Item,
): Promise<Page<Item>> {
  if (cursor !== undefined && !/^\d{1,9}$/.test(cursor)) {
    throw new TunesmithError("invalid_request", "That is not a cursor. Pass the next_cursor of the page before.");
  }
  const rest = query.$if(cursor !== undefined, (all) =>
    all.where(sql<boolean>`${sql.ref("position")} ${order === "asc" ? sql`>` : sql`<`} ${Number(cursor)}`),
  );
  const rows = (await rest
    .orderBy(sql.ref("position"), order)
    .limit(limit + 1)
    .execute()) as Row[];
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { data: rows.slice(0, limit).map(toItem), next_cursor: last ? String(last.position) : null };
}

/** Milliseconds since 1970. Workers' own clocks may disagree, so what lapses is timed by this one. */
export async function databaseTime(db: Database): Promise<number> {
  const seconds = isSqlite(db) ? sql`unixepoch('subsec')` : sql`extract(epoch from clock_timestamp())`;
  const { now } = await db
    .selectNoFrom(sql<number>`cast(${seconds} * 1000 as double precision)`.as("now"))
    .executeTakeFirstOrThrow();
  return now;
}

/**
 * A query's parameter as both databases will take it. PostgreSQL refuses NUL in text, so it becomes U+FFFD, as half a
 * surrogate pair does on its way to UTF-8. Users' data is stored as JSON, whose escapes keep both intact.
 */
export function storable(parameter: unknown): unknown {
  return typeof parameter === "string" ? parameter.replaceAll("\0", "\uFFFD") : parameter;
}
