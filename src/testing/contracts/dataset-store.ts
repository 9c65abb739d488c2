import { expect, test } from "vitest";
import type { Dataset, DatasetOrigin } from "../../domain/data/datasets/dataset.ts";
import type { DatasetStore } from "../../ports/dataset-store.ts";
import { present } from "./fixtures.ts";

async function add(store: DatasetStore, version: string, count: number, origin: DatasetOrigin = { type: "upload" }) {
  const draft = await store.draft();
  await draft.append(Array.from({ length: count }, (_, id) => ({ id, line: id + 1, values: { version } })));
  return draft.publish({ name: "d", version, rows: count, columns: ["version"], warnings: [], origin });
}

export function datasetStoreContract(open: () => Promise<DatasetStore>): void {
  test("a name means the version added last, even if it was added before", async () => {
    const store = await open();
    for (const version of ["a", "b", "a"]) await add(store, version, 2);
    expect((await store.find({ name: "d" }))?.version).toBe("a");
    expect((await store.list({ limit: 10 })).data).toHaveLength(2);
    expect((await store.rows({ name: "d", version: "a" }, { limit: 10 })).data).toHaveLength(2);
  });

  test("a version keeps the origin that it first came with", async () => {
    const store = await open();
    const origin = { type: "hub", id: "owner/name", split: "train" } as const;
    await add(store, "a", 2, origin);
    await add(store, "a", 2);
    expect((await store.find({ name: "d" }))?.origin).toEqual(origin);
  });

  test("a draft is invisible, and clearing drafts spares what was published", async () => {
    const store = await open();
    await (await store.draft()).append([{ id: 0, line: 1, values: {} }]);
    expect((await store.list({ limit: 10 })).data).toEqual([]);
    const dataset = await add(store, "a", 2500);
    await store.discardDrafts();
    const backwards = Array.from({ length: 2500 }, (_, i) => 2499 - i);
    expect((await store.rowsById(dataset, backwards)).map(({ id }) => id)).toEqual(backwards);
  });

  const ONE_ROW: Omit<Dataset, "created_at"> = {
    name: "d",
    version: "a",
    rows: 1,
    columns: [],
    warnings: [],
    origin: { type: "upload" },
  };
  const ROW = { id: 0, line: 1, values: { text: "a\0b\ud800" } };

  test("a draft that was heard from lately is spared, and keeps any text", async () => {
    const store = await open();
    const draft = await store.draft();
    await draft.append([ROW]);
    await store.discardDrafts(60_000);
    await add(store, "b", 1);
    const dataset = await draft.publish(ONE_ROW);
    // As after a commit whose answer was lost.
    await draft.discard();
    expect(await store.rowsById(dataset, [0, 2 ** 40])).toEqual([ROW]);
  });

  test("a draft that was cleared can neither grow nor be published", async () => {
    const store = await open();
    const draft = await store.draft();
    await draft.append([ROW]);
    await store.discardDrafts(0);
    await expect(draft.append([{ ...ROW, id: 1 }])).rejects.toMatchObject({ code: "storage_unavailable" });
    await expect(draft.publish(ONE_ROW)).rejects.toMatchObject({ code: "storage_unavailable" });
    expect(await store.find({ name: "d" })).toBeUndefined();
  });

  test("a draft that is published and cleared at once is either whole or gone", async () => {
    const store = await open();
    for (const version of "abcdefgh") {
      const draft = await store.draft();
      await draft.append([ROW]);
      const dataset = { ...ONE_ROW, version };
      const [{ status }] = await Promise.allSettled([draft.publish(dataset), store.discardDrafts(0)]);
      const found = [Boolean(await store.find(dataset)), await store.rowsById(dataset, [0])];
      expect(found).toEqual(status === "fulfilled" ? [true, [ROW]] : [false, []]);
    }
  });

  test("one version added by several at once is kept once, whole", async () => {
    const store = await open();
    const added = await Promise.all([1, 2, 3, 4].map(() => add(store, "a", 3)));
    expect(added).toEqual(Array(4).fill((await store.list({ limit: 10 })).data[0]));
    expect((await store.rows(present(added[0]), { limit: 10 })).data).toHaveLength(3);
  });
}
