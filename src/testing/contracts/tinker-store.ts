import { expect, test } from "vitest";
import type { TinkerCheckpoint, TinkerRun } from "../../domain/serving/tinker-records.ts";
import type { TinkerStore } from "../../ports/tinker-store.ts";

const day = (n: number) => `2030-01-0${n}T00:00:00.000Z`;
// These records have only the fields that a store reads.
const run = (id: string, n: number) => ({ id, baseModel: "builtin/tiny", createdAt: day(n) }) as TinkerRun;
const checkpoint = (runId: string, name: string, n: number, rest = {}) =>
  ({ runId, kind: "weights", name, createdAt: day(n), ...rest }) as TinkerCheckpoint;

export function tinkerStoreContract(open: () => Promise<TinkerStore>): void {
  test("runs are listed newest first, by offset", async () => {
    const store = await open();
    for (const each of [run("a", 1), run("b", 2), run("c", 2)]) await store.addRun(each);
    expect(await store.runs({ offset: 1, limit: 1 })).toEqual({ items: [run("b", 2)], total: 3 });
    expect([await store.run("a"), await store.run("d")]).toEqual([run("a", 1), undefined]);
  });

  test("a checkpoint replaces the one at its path, expires and can be deleted", async () => {
    const store = await open();
    for (const id of ["a", "b"]) await store.addRun(run(id, 1));
    const [first, second, other] = [checkpoint("a", "x", 1), checkpoint("a", "y", 2), checkpoint("b", "x", 3)];
    const again = checkpoint("a", "x", 4, { expiresAt: day(6) });
    for (const each of [first, second, other, again]) await store.putCheckpoint(each);
    expect(await store.checkpointsOf("a")).toEqual([again, second]);
    expect([await store.expiredBy(day(5)), await store.expiredBy(day(6))]).toEqual([[], [again]]);

    await store.deleteCheckpoint("tinker://a/weights/x");
    expect(await store.checkpoint("tinker://a/weights/x")).toBeUndefined();
    expect(await store.checkpoints({ offset: 0, limit: 9 })).toEqual({ items: [other, second], total: 2 });
  });

  test("checkpoints put at one path at once leave one, and an offset may be huge", async () => {
    const store = await open();
    await Promise.all(["a", "b"].map((id) => store.addRun(run(id, 1))));
    await Promise.all([1, 2, 3, 4].map((n) => store.putCheckpoint(checkpoint("a", "x", n))));
    expect(await store.checkpointsOf("a")).toHaveLength(1);
    expect(await store.runs({ offset: Number.MAX_SAFE_INTEGER, limit: 2 ** 40 })).toEqual({ items: [], total: 2 });
  });
}
