import type { SelectQueryBuilder } from "kysely";
import type { Database, Tables } from "../tables.ts";

/** Without those that have been deleted and wait for a sweep. */
export function keptRuns(db: Database): SelectQueryBuilder<Tables, "runs", object> {
  return db.selectFrom("runs").where("status", "!=", "deleted");
}
