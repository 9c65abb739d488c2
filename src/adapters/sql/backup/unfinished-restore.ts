import { TunesmithError } from "../../../domain/errors.ts";
import type { Database } from "../tables.ts";

/** The name of a counter that exists only while a restore is unfinished. */
export const RESTORING = "restoring";

export async function isRestoring(db: Database): Promise<boolean> {
  return (await db.selectFrom("counters").select("name").where("name", "=", RESTORING).execute()).length > 0;
}

export async function refuseIfRestoring(db: Database): Promise<void> {
  if (!(await isRestoring(db))) return;
  throw new TunesmithError(
    "conflict",
    "A restore into this database has not finished. Wait for it, or if it was stopped, run `tunesmith restore` again.",
  );
}
