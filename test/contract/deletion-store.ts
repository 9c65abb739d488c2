import { expect, test } from "vitest";
import { SqlDeletionStore } from "../../src/adapters/sql/deletion/sql-deletion-store.ts";
import { SqlRunStore } from "../../src/adapters/sql/runs/sql-run-store.ts";
import { SqlDatasetStore } from "../../src/adapters/sql/stores/sql-dataset-store.ts";
import { SqlLeaderboardStore } from "../../src/adapters/sql/stores/sql-leaderboard-store.ts";
import type { Database } from "../../src/adapters/sql/tables.ts";
import { collect } from "../../src/domain/page.ts";

export function deletionStoreContract(openDatabase: () => Promise<Database>) {
  async function open() {
    const db = await openDatabase();
    const [runs, datasets] = [new SqlRunStore(db), new SqlDatasetStore(db)];
    const addRun = (spec = {}, needs?) =>
      runs.create({ idPrefix: "v", spec: { kind: "eval", ...spec }, models: {}, warnings: [], needs });
    async function addDataset(name, rows = 1, origin: object = { type: "upload" }) {
      const draft = await datasets.draft();
      await draft.append(Array.from({ length: rows }, (_, id) => ({ id, line: id, values: { id } })));
      return draft.publish({ name, version: "1", rows, columns: [], warnings: [], origin });
    }
    return { db, runs, datasets, addRun, addDataset, deletionStore: new SqlDeletionStore(db) };
  }

  test("what arrives during a deletion waits for it, and is refused if it needed what went", async () => {
    const { db, runs, addRun, addDataset, deletionStore } = await open();
    const pets = await addDataset("pets");
    await runs.cancel((await addRun()).id);
    const [entered, arrived] = [deferred(), deferred()];
    const deleting = deletionStore.exclusively(async (stores) => {
      entered.resolve();
      await arrived.promise;
      // Round trips enough for them to get in, if they could.
      for (let i = 0; i < 20; i++) expect(await collect(stores.runsMentioning(["pets@1"]))).toEqual([]);
      await stores.removeDataset(pets);
      await stores.removeRun("v001");
    });
    await entered.promise;
    const outcomes = Promise.allSettled([
      addRun({ dataset: "pets@1" }, { runs: [], datasets: ["pets@1"] }),
      addDataset("few", 1, { type: "derived", sources: [{ dataset: "pets@1" }] }),
      new SqlLeaderboardStore(db).create({ cells: [] }, { runs: ["v001"], datasets: [] }),
      addRun({}, { runs: [], datasets: [] }),
    ]);
    arrived.resolve();
    await deleting;
    expect((await outcomes).map(({ reason, value }) => reason?.code ?? value.id)).toEqual([
      ...Array(3).fill("conflict"),
      "v002",
    ]);
  });

  test("a deletion that fails changes nothing", async () => {
    const { datasets, addDataset, deletionStore } = await open();
    const pets = await addDataset("pets");
    const failing = deletionStore.exclusively(async (stores) => {
      await stores.removeDataset(pets);
      throw new Error("in use");
    });
    await expect(failing).rejects.toThrow("in use");
    await deletionStore.sweep(async () => {});
    expect(await datasets.rowsById(pets, [0])).toHaveLength(1);
  });

  test("a sweep frees only what was removed, and the next one finishes what it could not", async () => {
    const { db, runs, addRun, addDataset, deletionStore } = await open();
    const gone = await addDataset("gone", 2500);
    await addDataset("kept", 3);
    await runs.cancel((await addRun()).id);
    await deletionStore.exclusively(async (stores) => {
      await stores.removeDataset(gone);
      await stores.removeRun("v001");
    });
    await expect(deletionStore.sweep(() => Promise.reject(new Error("down")))).rejects.toThrow("down");
    expect(await db.selectFrom("dataset_rows").selectAll().execute()).toHaveLength(3);

    const swept = [];
    for (let i = 0; i < 2; i++) await deletionStore.sweep(async (run) => void swept.push(run));
    expect(swept).toEqual(["v001"]);
  });

  test("a run is gone at once, though its samples wait for the sweep", async () => {
    const { db, runs, addRun, deletionStore } = await open();
    const request = { key: "once", digest: "d" };
    const keyed = () => runs.create({ idPrefix: "v", spec: { kind: "eval" }, models: {}, warnings: [], request });
    const samples = () => db.selectFrom("run_samples").select("run_id").execute();
    for (const [{ id }, length] of [
      [await keyed(), 2500],
      [await addRun(), 1],
    ]) {
      await (await runs.claim(id)).addSamples(Array.from({ length }, (_, index) => ({ index })));
      await runs.cancel(id);
    }
    const remove = () => deletionStore.exclusively((stores) => stores.removeRun("v001"));
    expect([await remove(), await remove()]).toEqual([true, false]);
    expect(await samples()).toHaveLength(2501);

    await runs.requeue("v001", { evenIfSucceeded: true });
    expect(await runs.claim("v001")).toBeUndefined();
    expect(await runs.find("v001")).toBeUndefined();
    expect((await runs.list({}, { limit: 9 })).data.map(({ id }) => id)).toEqual(["v002"]);
    expect((await runs.census()).counts).toEqual([{ kind: "eval", status: "cancelled", count: 1 }]);
    await expect(addRun({}, { runs: ["v001"], datasets: [] })).rejects.toMatchObject({ code: "conflict" });
    expect((await keyed()).id).toBe("v003");

    await expect(deletionStore.sweep(() => Promise.reject(new Error("down")))).rejects.toThrow("down");
    expect(await samples()).toEqual([{ run_id: "v002" }]);
    expect(await db.selectFrom("runs").select("id").execute()).toHaveLength(2);
  });
}

function deferred() {
  let resolve: () => void;
  return { promise: new Promise<void>((settle) => (resolve = settle)), resolve };
}
