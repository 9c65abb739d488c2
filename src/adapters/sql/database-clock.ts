import { sql } from "kysely";
import { isSqlite } from "./queries.ts";
import type { Database } from "./tables.ts";

/** Milliseconds since 1970. Workers' own clocks may disagree, so what lapses is timed by this one. */
export async function databaseTime(db: Database): Promise<number> {
  const seconds = isSqlite(db) ? sql`unixepoch('subsec')` : sql`extract(epoch from clock_timestamp())`;
  const { now } = await db
    .selectNoFrom(sql<number>`cast(${seconds} * 1000 as double precision)`.as("now"))
    .executeTakeFirstOrThrow();
  return now;
}
