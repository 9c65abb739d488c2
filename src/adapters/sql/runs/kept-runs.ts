import type { SelectQueryBuilder } from "kysely";
import type { Database, Tables } from "../tables.ts";

/** Selects the runs, leaving out those that have been deleted but whose rows are not yet removed. */
export function keptRuns(db: Database): SelectQueryBuilder<Tables, "runs", object> {
  return db.selectFrom("runs").where("status", "!=", "deleted");
}
