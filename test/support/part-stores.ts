import { SqlReplyCache } from "../../src/adapters/sql/calls/sql-reply-cache.ts";
import { SqlPartStore } from "../../src/adapters/sql/runs/sql-part-store.ts";
import { SqlRunStore } from "../../src/adapters/sql/runs/sql-run-store.ts";
import type { Database } from "../../src/adapters/sql/tables.ts";

/** The part store, with the stores that its leases write to. */
export const partStores = (db: Database) => ({
  parts: new SqlPartStore(db),
  runs: new SqlRunStore(db),
  replies: new SqlReplyCache(db),
});
