import { PostgresAdapter, sql } from "kysely";
import type { Database } from "./tables.ts";

/** Milliseconds since 1970. Workers' own clocks may disagree, so what lapses is timed by this one. */
export async function databaseTime(db: Database): Promise<number> {
  const seconds =
    db.getExecutor().adapter instanceof PostgresAdapter
      ? sql`extract(epoch from clock_timestamp())`
      : sql`unixepoch('subsec')`;
  const { now } = await db
    .selectNoFrom(sql<number>`cast(${seconds} * 1000 as double precision)`.as("now"))
    .executeTakeFirstOrThrow();
  return now;
}
