import { expect, it } from "vitest";
import type { ReplyCache } from "../../ports/reply-cache.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { RunShardStore } from "../../ports/shard-store.ts";
import { present, replyOf, specOf } from "./fixtures.ts";

const CONFLICT = { code: "conflict" };
const BROKE = { code: "budget_exceeded", message: "No more." } as const;

/** Three stores on one database. */
interface ShardStores {
  readonly parts: RunShardStore;
  readonly runs: RunStore;
  readonly replies: ReplyCache;
}

type Lease = NonNullable<Awaited<ReturnType<RunShardStore["take"]>>>;

export function shardStoreContract(open: () => Promise<ShardStores>): void {
  /** A running attempt that has offered a part for each of these stages. */
  async function offering(stages: number[], stores?: ShardStores) {
    const { parts, runs, replies } = stores ?? (await open());
    const { id } = await runs.create({ idPrefix: "v", spec: specOf("eval"), models: {}, warnings: [] });
    const claim = async () => ({ run: id, number: present(await runs.claim(id)).number });
    const attempt = await claim();
    for (const [position, stage] of stages.entries()) {
      await parts.offer(attempt, { position, stage, items: [position, "nul \0"] });
    }
    const take = (now = 0) => parts.take(attempt, now, now + 100);
    const samples = async () => (await runs.samples(id, { limit: 10 })).data;
    return { parts, runs, replies, id, claim, attempt, take, samples };
  }

  async function expectFenced(lease: Lease) {
    await expect(lease.renew(1e6, 1)).rejects.toMatchObject(CONFLICT);
    await expect(lease.addSamples([{ index: 0, by: "ghost" }])).rejects.toMatchObject(CONFLICT);
    await expect(lease.keepReplies([{ key: "k", reply: replyOf("Hi"), run: "v001" }])).rejects.toMatchObject(CONFLICT);
    await expect(lease.finish([1, 2])).rejects.toMatchObject(CONFLICT);
    await expect(lease.fail(BROKE)).rejects.toMatchObject(CONFLICT);
  }

  it("hands out the last stage's parts first, each in order", async () => {
    const { take } = await offering([0, 1, 0, 1]);
    expect(await take()).toMatchObject({ position: 1, stage: 1, items: [1, "nul \0"] });
    for (const position of [3, 0, 2]) expect(await take()).toMatchObject({ position });
    expect(await take()).toBeUndefined();
  });

  it("gives takers at the same moment a part each, while there are any", async () => {
    const { take } = await offering(Array(8).fill(0));
    const leases = await Promise.all(Array.from({ length: 8 }, () => take()));
    expect(leases.map((lease) => lease?.position).sort()).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  });

  it("shows how far parts are, and gives a finished one's outputs once", async () => {
    const { parts, attempt, take } = await offering([0, 0, 0, 0]);
    const [first, second, third] = [present(await take()), present(await take()), present(await take())];
    await first.renew(100, 1);
    await second.finish(["a", null]);
    await third.fail(BROKE);
    expect(await parts.states(attempt)).toEqual([
      { position: 0, done: 1, finished: false, error: null },
      { position: 1, done: 2, finished: true, error: null },
      { position: 2, done: 0, finished: false, error: BROKE },
    ]);
    await expectFenced(second);
    expect([(await take(500))?.position, (await take(500))?.position, await take(500)]).toEqual([0, 3, undefined]);
    expect(await parts.collect(attempt, 1)).toEqual(["a", null]);
    for (const position of [0, 1]) await expect(parts.collect(attempt, position)).rejects.toMatchObject(CONFLICT);
  });

  it("keeps a part for whoever renews it, and frees one that is given back", async () => {
    const { take } = await offering([0]);
    const lease = present(await take());
    expect(await take(99)).toBeUndefined();
    await lease.renew(200, 0);
    expect(await take(199)).toBeUndefined();
    await lease.renew(0, 0);
    expect(await take(1)).toMatchObject({ position: 0 });
  });

  it("keeps a holder presumed dead from writing over its successor", async () => {
    const { take, samples, replies } = await offering([0]);
    const ghost = present(await take());
    const successor = present(await take(100));
    await successor.addSamples([{ index: 0, by: "successor" }]);
    await expectFenced(ghost);
    await successor.keepReplies([{ key: "k", reply: replyOf("mine"), run: "v001" }]);
    expect(await samples()).toEqual([{ index: 0, by: "successor" }]);
    expect(await replies.get("k")).toMatchObject({ text: "mine" });
  });

  it.each(["cancel", "claim"] as const)("ends every lease at the run's %s", async (ending) => {
    const { parts, runs, id, attempt, take, samples } = await offering([0, 0]);
    const lease = present(await take());
    await runs[ending](id);
    await expectFenced(lease);
    await expect(take()).rejects.toMatchObject(CONFLICT);
    await expect(parts.states(attempt)).rejects.toMatchObject(CONFLICT);
    expect([await samples(), await parts.needingWorkers(0)]).toEqual([[], []]);
  });

  it("lists the attempts that have a free part, the oldest first", async () => {
    const first = await offering([0]);
    const second = await offering([0, 0], first);
    expect(await first.parts.needingWorkers(0)).toEqual([first.attempt, second.attempt]);
    await first.take();
    expect(await first.parts.needingWorkers(0)).toEqual([second.attempt]);
    expect(await first.parts.needingWorkers(100)).toEqual([first.attempt, second.attempt]);
  });

  it("clears an attempt's parts, and not its successor's", async () => {
    const { parts, claim, attempt } = await offering([0]);
    const successor = await claim();
    await parts.offer(successor, { position: 0, stage: 0, items: [1] });
    await parts.clear(attempt);
    const lease = present(await parts.take(successor, 0, 100));
    expect(lease.items).toEqual([1]);
    await parts.clear(successor);
    await expectFenced(lease);
  });

  it("counts what a part saves as progress, so that crashes do not add up", async () => {
    const { parts, runs, id, claim } = await offering([]);
    expect(present(await runs.claim(id)).crashes).toBe(1);
    const crashed = await claim();
    await parts.offer(crashed, { position: 0, stage: 0, items: [1] });
    await present(await parts.take(crashed, 0, 100)).addSamples([{ index: 0 }]);
    const next = present(await runs.claim(id));
    expect(next.crashes).toBe(1);

    const again = { run: id, number: next.number };
    await parts.offer(again, { position: 0, stage: 0, items: [1] });
    await present(await parts.take(again, 0, 100)).addSamples([{ index: 0 }]);
    expect(present(await runs.claim(id)).crashes).toBe(2);
  });

  it("lets a run go with its parts", async () => {
    const { runs, id } = await offering([0]);
    await runs.cancel(id);
    expect(await runs.remove(id)).toBe(true);
  });
}
