import { expect, it, vi } from "vitest";
import { SqlReplyCache } from "../../src/adapters/sql/calls/sql-reply-cache.ts";
import { SqlDeletionStore } from "../../src/adapters/sql/deletion/sql-deletion-store.ts";
import { SqlRunStore } from "../../src/adapters/sql/runs/sql-run-store.ts";
import type { Database } from "../../src/adapters/sql/tables.ts";
import { reply, withRuns } from "../support/calls.ts";

export function replyCacheContract(connect: () => Promise<Database>) {
  const open = async () => new SqlReplyCache(await withRuns(await connect()));

  /** v001 has used "own" and "shared", and v002 "shared" and "other", in that order. */
  async function used() {
    const db = await withRuns(await connect());
    const [cache, runs] = [new SqlReplyCache(db), new SqlRunStore(db)];
    const now = vi.spyOn(Date, "now");
    for (const [i, use] of ["v001 shared", "v001 own", "v002 shared", "v002 other"].entries()) {
      const [run, key] = use.split(" ");
      now.mockReturnValue(i + 1);
      await cache.put([{ key, reply: reply(), run }]);
    }
    now.mockRestore();
    const keys = async () =>
      (await db.selectFrom("cached_replies").select("key").orderBy("key").execute()).map(({ key }) => key);
    return { db, cache, runs, keys };
  }

  it("deletes a reply with the last run that used it, and keeps none that comes later", async () => {
    const { db, cache, runs, keys } = await used();
    const deletionStore = new SqlDeletionStore(db);
    for (const [run, left] of [
      ["v001", ["other", "shared"]],
      ["v002", []],
    ]) {
      await runs.cancel(run);
      await deletionStore.exclusively((stores) => stores.removeRun(run));
      await deletionStore.sweep(async () => {});
      await cache.put([{ key: "late", reply: reply(), run }]);
      expect(await keys()).toEqual(left);
    }
  });

  it("trims the least recently used first, and spares those of unfinished runs", async () => {
    const { cache, runs, keys } = await used();
    const bytes = JSON.stringify(reply()).length;
    await cache.trim(0);
    expect(await keys()).toHaveLength(3);
    for (const run of ["v001", "v002"]) await runs.cancel(run);
    await cache.trim(3 * bytes);
    expect(await keys()).toHaveLength(3);
    await cache.trim(2 * bytes);
    expect(await keys()).toEqual(["other", "shared"]);
  });

  it("keeps the latest reply of each key, whatever its characters", async () => {
    const cache = await open();
    const odd = reply({ text: "é\u0000😀", reasoning: "hm", cost: 0.25 });
    await cache.put([{ key: "a", reply: reply(), run: "v001" }]);
    await cache.put([
      { key: "a", reply: reply(), run: "v001" },
      { key: "a", reply: odd, run: "v001" },
    ]);
    expect(await cache.get("a")).toEqual(odd);
    expect(await cache.get("b")).toBeUndefined();
    expect([await cache.clear(), await cache.get("a")]).toEqual([1, undefined]);
  });

  it("gives each of many lookups at once its own reply", async () => {
    const cache = await open();
    const keys = Array.from({ length: 2500 }, (_, i) => `k${i % 2400}`);
    const isStored = (key) => key.endsWith("7");
    await cache.put(keys.filter(isStored).map((key) => ({ key, reply: { ...reply(), text: key }, run: "v001" })));
    const found = await Promise.all(keys.map((key) => cache.get(key)));
    expect(found.map((each) => each?.text)).toEqual(keys.map((key) => (isStored(key) ? key : undefined)));
  });

  it("takes the same keys from two writers in opposite orders", async () => {
    const cache = await open();
    // So that both writers find a connection ready, and really overlap.
    await Promise.all([cache.get("a"), cache.get("b")]);
    for (const round of "abc") {
      const entries = Array.from({ length: 1000 }, (_, i) => ({ key: round + i, reply: reply(), run: "v001" }));
      await Promise.all([cache.put(entries), cache.put(entries.toReversed())]);
    }
    expect(await cache.clear()).toBe(3000);
  });
}
