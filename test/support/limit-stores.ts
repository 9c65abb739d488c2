import { SqlRateLedger } from "../../src/adapters/sql/calls/sql-rate-ledger.ts";
import { SqlUsageStore } from "../../src/adapters/sql/calls/sql-usage-store.ts";
import type { Database } from "../../src/adapters/sql/tables.ts";
import { age } from "./calls.ts";

export const limitStores = (db: Database) => ({
  ledger: new SqlRateLedger(db),
  store: new SqlUsageStore(db),
  pass: (ms: number) => age(db, ms),
});
