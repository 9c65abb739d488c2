import { SqlReplyCache } from "../../src/adapters/sql/calls/sql-reply-cache.ts";
import { SqlRunStore } from "../../src/adapters/sql/runs/sql-run-store.ts";
import { SqlShardStore } from "../../src/adapters/sql/runs/sql-shard-store.ts";
import type { Database } from "../../src/adapters/sql/tables.ts";

/** The part store, with the stores that its leases write to. */
export const shardStores = (db: Database) => ({
  parts: new SqlShardStore(db),
  runs: new SqlRunStore(db),
  replies: new SqlReplyCache(db),
});
