import { expect, test } from "vitest";
import type { RunStore } from "../../ports/run-store.ts";
import { present, specOf } from "./fixtures.ts";

const NEW = { idPrefix: "e", spec: specOf("sft"), models: {}, warnings: [] };
const ALL = { limit: 100 };

function refusalsIn(outcomes: readonly PromiseSettledResult<unknown>[]): unknown[] {
  return outcomes.flatMap((each) => (each.status === "rejected" ? [each.reason.code] : []));
}

export function runStoreContract(open: () => Promise<RunStore>): void {
  async function claimed() {
    const store = await open();
    await store.create(NEW);
    const attempt = present(await store.claim("e001"));
    return { store, attempt };
  }

  test("ids count up within a prefix, and runs list newest first", async () => {
    const store = await open();
    for (const idPrefix of ["e", "v", "e"]) await store.create({ ...NEW, idPrefix });
    const first = await store.list({}, { limit: 2 });
    const second = await store.list({}, { limit: 2, cursor: first.next_cursor ?? "" });
    expect([...first.data, ...second.data].map(({ id }) => id)).toEqual(["e002", "v001", "e001"]);
    expect(second.next_cursor).toBeNull();
  });

  test("changes that race stay within the queue's limit, and one that does not fit leaves nothing", async () => {
    const store = await open();
    const pair = () => store.withinQueueLimit(5, async (tx) => [await tx.create(NEW), await tx.create(NEW)]);
    const outcomes = await Promise.allSettled(Array.from({ length: 8 }, pair));
    expect(refusalsIn(outcomes)).toEqual(Array(6).fill("queue_full"));
    expect((await store.list({}, ALL)).data.map(({ id }) => id)).toEqual(["e004", "e003", "e002", "e001"]);

    await store.cancel("e001");
    const requeue = (id: string, limit: number) => store.withinQueueLimit(limit, (tx) => tx.requeue(id));
    await requeue("e002", 1);
    await expect(requeue("e001", 3)).rejects.toMatchObject({ code: "queue_full" });
    await requeue("e001", 4);
    expect(await store.find("e001")).toMatchObject({ status: "queued" });
  });

  test("a run is archived and noted apart, without shutting out its attempt", async () => {
    const { store, attempt } = await claimed();
    await store.create(NEW);
    await store.annotate("e001", { note: "Too hot" });
    await store.annotate("e001", { archived: true });
    await attempt.addMetrics({ step: 0 });
    expect((await store.list({ archived: true }, ALL)).data).toMatchObject([{ id: "e001", note: "Too hot" }]);
    expect((await store.list({ archived: false }, ALL)).data).toMatchObject([{ id: "e002", note: null }]);
    expect((await store.list({}, ALL)).data).toHaveLength(2);
    await store.annotate("e001", { note: null });
    expect(await store.find("e001")).toMatchObject({ archived: true, note: null });
  });

  test("the census counts runs, and dates a wait from the last time that the run was queued", async () => {
    const { store, attempt } = await claimed();
    expect(await store.census()).toEqual({ counts: [{ kind: "sft", status: "running", count: 1 }] });
    const later = await store.create(NEW);
    await attempt.end({ status: "queued" });
    const counts = [{ kind: "sft", status: "queued", count: 2 }];
    expect(await store.census()).toEqual({ counts, queuedSince: later.created_at });

    for (const id of ["e001", "e002"]) await store.cancel(id);
    const resumedAt = new Date().toISOString();
    await store.requeue("e001");
    expect(Date.parse((await store.census()).queuedSince ?? "")).toBeGreaterThanOrEqual(Date.parse(resumedAt));
  });

  test("a request's key is taken once", async () => {
    const store = await open();
    const keyed = { ...NEW, request: { key: "k", digest: "d" } };
    const run = await store.create(keyed);
    await expect(store.create(keyed)).rejects.toMatchObject({ code: "conflict" });
    expect(await store.findByRequest("k")).toEqual({ run, digest: "d" });
  });

  test("a new claim drops unsaved steps and shuts out the old attempt", async () => {
    const { store, attempt } = await claimed();
    for (const step of [0, 1, 2]) await attempt.addMetrics({ step });
    await attempt.addCheckpoint({
      name: "2",
      model: "m",
      step: 2,
      epoch: 0,
      batch: 2,
      state_path: "",
      sampler_path: "",
    });
    expect((await store.claim("e001"))?.crashes).toBe(1);
    await expect(attempt.addMetrics({ step: 3 })).rejects.toMatchObject({ code: "conflict" });
    expect((await store.metrics("e001", ALL)).data).toEqual([{ step: 0 }, { step: 1 }]);
  });

  test("a new sample clears the count of crashes, and one that is only saved again does not", async () => {
    const { store, attempt: first } = await claimed();
    const counts = [];
    let attempt = first;
    for (const indices of [[0, 1], [0], [1, 0], [2, 1]]) {
      await attempt.addSamples(indices.map((index) => ({ index })));
      attempt = present(await store.claim("e001"));
      counts.push(attempt.crashes);
    }
    expect(counts).toEqual([1, 2, 3, 1]);
  });

  test("a cancelled run stays cancelled until it is queued again", async () => {
    const { store, attempt } = await claimed();
    await store.cancel("e001");
    await expect(attempt.end({ status: "succeeded", result: {} })).rejects.toMatchObject({ code: "conflict" });
    expect(await store.claim("e001")).toBeUndefined();
    await store.requeue("e001");
    expect((await store.claim("e001"))?.crashes).toBe(0);
  });

  /** e001 is running, with its children v001, which is running, v002, which is queued, and v003, which failed. */
  async function family() {
    const { store, attempt } = await claimed();
    const parent = { run: "e001", number: attempt.number };
    const add = (key: string) => store.create({ ...NEW, idPrefix: "v", childOf: { parent, key } });
    for (const key of ["a", "b", "c"]) await add(key);
    const child = present(await store.claim("v001", parent));
    await present(await store.claim("v003", parent)).end({
      status: "failed",
      error: { code: "internal", message: "No." },
    });
    const statuses = async () => (await store.list({ parent: "e001" }, ALL)).data.map(({ status }) => status).reverse();
    return { store, attempt, parent, child, add, statuses };
  }

  test("a child is found by its key, is claimed only by its parent, and does not wait in the queue", async () => {
    const { store, parent } = await family();
    expect(await store.findChild("e001", "b")).toMatchObject({ id: "v002", parent: "e001" });
    expect(await store.findChild("e002", "b")).toBeUndefined();
    expect((await store.list({ parent: null }, ALL)).data).toMatchObject([{ id: "e001", parent: null }]);
    expect((await store.census()).queuedSince).toBeUndefined();
    await store.withinQueueLimit(1, (tx) => tx.create(NEW));
    expect([await store.claim("v002"), await store.claim("e002", parent)]).toEqual([undefined, undefined]);
    await store.cancel("v002");
    expect(present(await store.claim("v002", parent)).run).toMatchObject({ status: "running", finished_at: null });
  });

  test("a parent's new claim shuts out the old attempt's children, and counts the crash against them", async () => {
    const { store, parent, child, add, statuses } = await family();
    const second = present(await store.claim("e001"));
    expect(await statuses()).toEqual(["queued", "queued", "failed"]);
    for (const write of [() => child.addSamples([{ index: 0 }]), () => add("d"), () => store.claim("v002", parent)]) {
      await expect(write()).rejects.toMatchObject({ code: "conflict" });
    }
    const third = present(await store.claim("e001"));
    const again = present(await store.claim("v001", { run: "e001", number: third.number }));
    expect([second.crashes, third.crashes, again.crashes]).toEqual([0, 1, 1]);
  });

  test("a parent's end reaches its children, and its failed ones are queued again only if it failed", async () => {
    const { store, attempt, statuses } = await family();
    await attempt.end({ status: "queued" });
    expect(await statuses()).toEqual(["queued", "queued", "failed"]);
    await store.cancel("e001");
    await store.requeue("e001");
    expect(await statuses()).toEqual(["cancelled", "cancelled", "failed"]);
    await present(await store.claim("e001")).end({ status: "failed", error: { code: "internal", message: "No." } });
    await store.requeue("e001");
    expect(await statuses()).toEqual(["cancelled", "cancelled", "queued"]);
    await present(await store.claim("e001")).end({ status: "succeeded", result: {} });
    expect(await statuses()).toEqual(["cancelled", "cancelled", "cancelled"]);
  });

  test("no child that is made or claimed while its parent is cancelled stays unfinished", async () => {
    const { store, parent, child, add, statuses } = await family();
    const writes = [
      add("d"),
      store.claim("v002", parent),
      store.cancel("e001"),
      add("e"),
      child.addMetrics({ step: 0 }),
    ];
    for (const code of refusalsIn(await Promise.allSettled(writes))) expect(code).toBe("conflict");
    expect(new Set(await statuses())).toEqual(new Set(["cancelled", "failed"]));
  });

  test("samples are dropped from an index on, but not by an attempt that was cancelled", async () => {
    const { store, attempt } = await claimed();
    await attempt.addSamples([{ index: 0 }, { index: 1 }, { index: 2 }]);
    await attempt.dropSamples(1);
    await store.cancel("e001");
    await expect(attempt.dropSamples(0)).rejects.toMatchObject({ code: "conflict" });
    expect((await store.samples("e001", ALL)).data).toEqual([{ index: 0 }]);
  });

  test("a sample replaces the one with its index", async () => {
    const { store, attempt } = await claimed();
    await attempt.addSamples([{ index: 1, text: "old" }, { index: 0 }]);
    await attempt.addSamples([{ index: 1, text: "\0new" }]);
    expect((await store.samples("e001", ALL)).data).toEqual([{ index: 0 }, { index: 1, text: "\0new" }]);
  });

  test("of two samples with one index in a batch, the later stays", async () => {
    const { store, attempt } = await claimed();
    await attempt.addSamples([
      { index: 0, text: "old" },
      { index: 0, text: "new" },
    ]);
    expect((await store.samples("e001", ALL)).data).toEqual([{ index: 0, text: "new" }]);
  });

  test("runs made at once get ids without a gap, and only one gets a request's key", async () => {
    const store = await open();
    const keyed = { ...NEW, request: { key: "k", digest: "d" } };
    const made = await Promise.allSettled([1, 2, 3, 4].flatMap(() => [store.create(keyed), store.create(NEW)]));
    expect(refusalsIn(made)).toEqual(["conflict", "conflict", "conflict"]);
    expect((await store.list({}, ALL)).data.map(({ id }) => id)).toEqual(["e005", "e004", "e003", "e002", "e001"]);
  });

  test("of several claims made at once, only one can write", async () => {
    const { store } = await claimed();
    const attempts = await Promise.all([0, 1, 2, 3].map(() => store.claim("e001")));
    await Promise.allSettled(attempts.map((attempt, index) => present(attempt).addSamples([{ index }])));
    expect((await store.samples("e001", ALL)).data).toHaveLength(1);
  });

  test("NUL and half a surrogate pair are intact in a spec, replaced in a note, and match no id", async () => {
    const store = await open();
    const odd = "a\0b\ud800";
    await store.create({ ...NEW, spec: specOf("sft", odd) });
    await store.annotate("e001", { note: odd });
    expect(await store.find("e001")).toMatchObject({ spec: { note: odd }, note: "a\ufffdb\ufffd" });
    expect([await store.find("e001\0"), await store.findByRequest(odd)]).toEqual([undefined, undefined]);
    expect((await store.list({ kind: odd }, ALL)).data).toEqual([]);
  });
}
