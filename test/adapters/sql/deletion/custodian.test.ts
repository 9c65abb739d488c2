import { statSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import Libsql from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { SqlReplyCache } from "../../../../src/adapters/sql/calls/sql-reply-cache.ts";
import { SqlCustodian } from "../../../../src/adapters/sql/deletion/sql-custodian.ts";
import { openLibsql } from "../../../../src/adapters/sql/libsql/libsql.ts";
import { custodianContract } from "../../../contract/custodian.ts";
import { scratchFolder } from "../../../support/scratch-folder.ts";

custodianContract(() => openLibsql(":memory:"));

test.each([
  ["a new file", () => {}],
  ["a file that was not made to shrink", (path) => new Libsql(path).exec("PRAGMA journal_mode = WAL")],
])("%s and its log shrink after each deletion", async (_, prepare) => {
  const path = join(scratchFolder(), "tunesmith.db");
  prepare(path);
  const db = await openLibsql(path);
  onTestFinished(() => db.destroy());
  const size = () => statSync(path).size + statSync(`${path}-wal`).size;
  const cache = new SqlReplyCache(db);
  for (let round = 0; round < 2; round++) {
    await cache.put(Array.from({ length: 1500 }, (_, i) => ({ key: `k${i}`, reply: { text: "x".repeat(3000) } })));
    expect(size()).toBeGreaterThan(4_500_000);
    expect(await cache.clear()).toBe(1500);
    await new SqlCustodian(db).sweep(async () => {});
    expect(size()).toBeLessThan(300_000);
  }
  expect((await sql`select * from pragma_integrity_check, pragma_auto_vacuum`.execute(db)).rows).toEqual([
    { integrity_check: "ok", auto_vacuum: 2 },
  ]);
});
