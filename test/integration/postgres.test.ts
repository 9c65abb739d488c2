import { once } from "node:events";
import { connect, createServer } from "node:net";
import { inspect } from "node:util";
import { sql } from "kysely";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { databaseMutex } from "../../src/adapters/sql/database-mutex.ts";
import { appliedMigrations, MIGRATION_NAMES } from "../../src/adapters/sql/migrate.ts";
import { openDatabase } from "../../src/adapters/sql/open-database.ts";
import { nextNumber } from "../../src/adapters/sql/queries.ts";
import { SqlDatasetStore } from "../../src/adapters/sql/stores/sql-dataset-store.ts";
import { freePort } from "../reference/support/free-port.ts";
import { postgresServer, query } from "./support/postgres-server.ts";
import { connected, freshDatabase } from "./support/servers.ts";

test("several that start at once on an empty database migrate it once", async () => {
  const url = await freshDatabase();
  const all = await Promise.all(Array.from({ length: 8 }, () => connected(url)));
  expect(await appliedMigrations(all[0])).toEqual(MIGRATION_NAMES);
});

test.each([
  ["a wrong password", (url) => url.href, "invalid_config", /password authentication failed/],
  ["a bare slash in it", (url) => url.href.replace("hunter2", "12/hunter2"), "invalid_config", /percent-encoded/],
  ["another scheme", (url) => url.href.replace("postgres", "mysql"), "invalid_config", /does not hold/],
  ["no URL", () => undefined, "invalid_config", /DB is not set/],
  ["no server", async (url) => Object.assign(url, { port: await freePort() }).href, "storage_unavailable", /running/],
])("%s is reported without the password", async (_, spoil, code, message) => {
  const url = Object.assign(new URL(await freshDatabase()), { password: "hunter2" });
  const database = { type: "postgres", url_env: "DB", connections: 2, wait_seconds: 0 };
  const error = await openDatabase({ database, env: { DB: await spoil(url) } }, "").catch((each) => each);
  expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain("hunter2");
});

test("a database that is missing, or cannot hold all text, is refused", async () => {
  const url = await freshDatabase();
  await expect(connected(`${url}_latin`)).rejects.toThrow(/does not exist/);
  const options = "template template0 encoding 'LATIN1' locale_provider libc locale 'C'";
  await query(url, `create database ${new URL(url).pathname.slice(1)}_latin ${options}`);
  await expect(connected(`${url}_latin`)).rejects.toThrow(/encoding, LATIN1/);
});

test("a node that starts frees a dead node's draft, and spares one that is only slow", async () => {
  const db = await connected();
  const store = new SqlDatasetStore(db);
  const row = { id: 0, line: 1, values: {} };
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  await (await store.draft()).append([row]);
  vi.clearAllTimers();
  await (await store.draft()).append([row]);

  await sql`update dataset_drafts set heard_at = 0`.execute(db);
  vi.advanceTimersByTime(60_000);
  await expect
    .poll(() => db.selectFrom("dataset_drafts").selectAll().where("heard_at", ">", 0).execute())
    .toHaveLength(1);
  await new SqlDatasetStore(db).discardDrafts();
  expect(await db.selectFrom("dataset_rows").select("content_id").execute()).toEqual([{ content_id: 2 }]);
});

test("a mutex has one node wait for another, and is given up after a failure", async () => {
  const url = await freshDatabase();
  const [first, second] = [databaseMutex(await connected(url), "m"), databaseMutex(await connected(url), "m")];
  const waiting = "select from pg_stat_activity where wait_event = 'advisory' and datname = current_database()";
  let next: Promise<string> | undefined;
  const failing = first(async () => {
    next = second(async () => "ran");
    await expect.poll(() => query(url, waiting)).toHaveLength(1);
    throw new Error("Failed.");
  });
  await expect(failing).rejects.toThrow("Failed.");
  expect(await next).toBe("ran");
});

test("a query gives up on a frozen server, and not on one that is only slow", async () => {
  const url = new URL(await freshDatabase());
  let isFrozen = false;
  const relay = createServer((near) => {
    const far = connect(Number(url.port), url.hostname);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on("data", (bytes) => isFrozen || to.write(bytes));
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  const relayed = Object.assign(new URL(url), { host: `127.0.0.1:${relay.address().port}` });
  const [db, direct] = [await connected(relayed.href, { wait_seconds: 0 }), await connected(url.href)];

  const slow = sql`insert into counters select 'slow', 1 from pg_sleep(12)`.execute(direct);
  isFrozen = true;
  await expect(sql`select 1`.execute(db)).rejects.toMatchObject({ code: "storage_unavailable" });
  await slow;
  isFrozen = false;
  expect(await nextNumber(db, "slow")).toBe(2);
});

describe("through a restart", () => {
  let server: Awaited<ReturnType<typeof postgresServer>>;
  beforeAll(async () => {
    server = await postgresServer();
  });
  afterAll(() => server.stop());
  const PATIENT = { wait_seconds: 120 };
  const outcome = (work) =>
    work.then(
      () => "done",
      (error) => error.code,
    );

  test("a query waits for the server, for as long as it was told to", async () => {
    const [patient, hasty] = [await connected(server.url, PATIENT), await connected(server.url, { wait_seconds: 0 })];
    let waiting: Promise<unknown>[] = [];
    await server.restart(async () => {
      waiting = [nextNumber(patient, "waits"), connected(server.url, PATIENT).then(appliedMigrations)];
      expect(await outcome(nextNumber(hasty, "waits"))).toBe("storage_unavailable");
    });
    expect(await Promise.all(waiting)).toEqual([1, MIGRATION_NAMES]);
    expect(await nextNumber(hasty, "waits")).toBe(2);
  });

  test("a read that is cut off is repeated, and a write or a transaction is not", async () => {
    const db = await connected(server.url, PATIENT);
    const [{ started }] = await query(server.url, "select pg_postmaster_start_time()::text as started");
    const untilRestart = sql`pg_sleep(case when pg_postmaster_start_time()::text = ${started} then 600 else 0 end)`;
    const outcomes = [
      sql`select ${untilRestart}`.execute(db),
      sql`insert into counters select 'cut', 1 from ${untilRestart}`.execute(db),
      db.transaction().execute(async (tx) => {
        await nextNumber(tx, "cut too");
        await sql`select ${untilRestart}`.execute(tx);
      }),
    ].map(outcome);
    await expect
      .poll(() => query(server.url, "select from pg_stat_activity where wait_event = 'PgSleep'"))
      .toHaveLength(3);
    await server.restart();
    expect(await Promise.all(outcomes)).toEqual(["done", "storage_unavailable", "storage_unavailable"]);
    expect(await db.selectFrom("counters").selectAll().where("name", "like", "cut%").execute()).toEqual([]);
  });
});
