import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import Libsql from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { SqlReplyCache } from "../../../../src/adapters/sql/calls/sql-reply-cache.ts";
import { SqlDeletionStore } from "../../../../src/adapters/sql/deletion/sql-deletion-store.ts";
import { openLibsql } from "../../../../src/adapters/sql/libsql/libsql.ts";
import { chunks } from "../../../../src/domain/collections.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";
import { deletionStoreContract } from "../../../contract/deletion-store.ts";
import { withRuns } from "../../../support/calls.ts";
import { scratchFolder } from "../../../support/scratch-folder.ts";

deletionStoreContract(() => openLibsql(":memory:"));

test.each([
  ["a new file", () => {}],
  ["a file that was not made to shrink", (path) => new Libsql(path).exec("PRAGMA journal_mode = WAL")],
])("%s and its log shrink after each deletion", async (_, prepare) => {
  const path = join(scratchFolder(), "tunesmith.db");
  prepare(path);
  const db = await withRuns(await openLibsql(path));
  onTestFinished(() => db.destroy());
  const size = () => statSync(path).size + statSync(`${path}-wal`).size;
  const cache = new SqlReplyCache(db);
  for (let round = 0; round < 2; round++) {
    await cache.put(
      Array.from({ length: 1500 }, (_, i) => ({ key: `k${i}`, reply: { text: "x".repeat(3000) }, run: "v001" })),
    );
    expect(size()).toBeGreaterThan(4_500_000);
    expect(await cache.clear()).toBe(1500);
    await new SqlDeletionStore(db).sweep(async () => {});
    expect(size()).toBeLessThan(300_000);
  }
  expect((await sql`select * from pragma_integrity_check, pragma_auto_vacuum`.execute(db)).rows).toEqual([
    { integrity_check: "ok", auto_vacuum: 2 },
  ]);
});

test("a sweep erases the copies that SQLite leaves when it moves rows between pages", async () => {
  const path = join(scratchFolder(), "tunesmith.db");
  const db = await openLibsql(path);
  onTestFinished(() => db.destroy());
  const random = new Pcg64([1]);
  const rows = Array.from({ length: 9000 }, (_, position) => {
    const content_id = random.next32() % 4;
    return { content_id, position, line: 1, body: `marker${content_id}`.repeat(1 + (random.next32() % 60)) };
  });
  for (const some of chunks(rows, 1000)) await db.insertInto("dataset_rows").values(some).execute();
  for (const content of [0, 1, 2]) await db.deleteFrom("dataset_rows").where("content_id", "=", content).execute();
  const hasDeletedText = () => /marker[012]/.test(readFileSync(path, "latin1"));
  await sql`PRAGMA wal_checkpoint(TRUNCATE)`.execute(db);
  expect(hasDeletedText()).toBe(true);

  await new SqlDeletionStore(db).sweep(async () => {});
  expect(hasDeletedText()).toBe(false);
  expect((await sql`pragma integrity_check`.execute(db)).rows).toEqual([{ integrity_check: "ok" }]);
  const left = await db.selectFrom("dataset_rows").selectAll().orderBy("position").execute();
  expect(left).toEqual(rows.filter(({ content_id }) => content_id === 3));
});
