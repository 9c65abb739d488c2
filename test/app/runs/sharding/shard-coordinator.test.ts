import { describe, expect, it, onTestFinished } from "vitest";
import { openLibsql } from "../../../../src/adapters/sql/libsql/libsql.ts";
import { abortable } from "../../../../src/app/concurrency/waiting.ts";
import { ShardCoordinator } from "../../../../src/app/runs/sharding/shard-coordinator.ts";
import { help } from "../../../../src/app/runs/sharding/shard-helper.ts";
import { TunesmithError } from "../../../../src/domain/errors.ts";
import { collect } from "../../../../src/domain/page.ts";
import { times } from "../../../support/calls.ts";
import { ManualClock, settle } from "../../../support/manual-clock.ts";
import { shardStores } from "../../../support/shard-stores.ts";

const CALL_MS = 1000;
const LEASE_MS = 6000;
const SLOTS = 4;

const numbers = (count: number) => times(count, (n) => n);
const doubles = (count: number) => times(count, (n) => 2 * n);

/** A running attempt, whose workers double numbers. Each doubling is a call that takes time, and stores a sample. */
async function attempt() {
  const { parts, runs } = shardStores(await openLibsql(":memory:"));
  const { id } = await runs.create({ idPrefix: "v", spec: { kind: "eval" }, models: {}, warnings: [] });
  const clock = new ManualClock();
  const start = clock.now();
  const shared = {
    attempt: { run: id, number: (await runs.claim(id)).number },
    store: parts,
    clock,
    leaseMs: LEASE_MS,
  };
  const calls: { by: string; item: number; at: number }[] = [];
  const elapsed = () => clock.now() - start;

  const processor = (by: string, { time = clock, duration = (_item) => CALL_MS } = {}) => ({
    concurrency: SLOTS,
    close: async () => {},
    tasksOf: async (part) =>
      part.items.map((item) => async () => {
        calls.push({ by, item, at: elapsed() });
        const ms = duration(item);
        await abortable(part.signal, (wake) => time.after(ms, wake));
        await part.addSample({ index: item, by });
        return 2 * item;
      }),
  });

  function lead(options = {}) {
    const progress: number[] = [];
    const onProgress = async (done: number) => void progress.push(done);
    const coordinator = new ShardCoordinator(shared, processor("leader", options), {
      signal: new AbortController().signal,
      onProgress,
    });
    onTestFinished(() => coordinator.stop());
    const double = (count: number) => {
      const outputs = collect(coordinator.map(0, numbers(count)));
      outputs.catch(() => {});
      return outputs;
    };
    return { coordinator, progress, double };
  }

  /** With a `time` of its own that stands still, a helper is frozen, as by SIGSTOP. */
  function join(by: string, { time = clock, mustStop = () => false, ...options } = {}) {
    const cutOff = new AbortController();
    const terms = { signal: cutOff.signal, mustStop };
    const ended = help({ ...shared, clock: time }, processor(by, { time, ...options }), terms).catch((error) => error);
    return { ended, cutOff };
  }

  /** In steps short enough that no timer is late. */
  async function pass(ms: number) {
    for (let passed = 0; passed <= ms; passed += 100) {
      if (passed > 0) clock.advance(100);
      await settle();
      await settle();
    }
  }

  async function until<T>(work: Promise<T>) {
    let ended = false;
    work.finally(() => (ended = true)).catch(() => {});
    while (!ended && elapsed() < 100_000) await pass(100);
    return work;
  }

  const samples = async () => (await runs.samples(id, { limit: 1000 })).data;
  const called = (by?: string) => calls.filter((call) => !by || call.by === by).map(({ item }) => item);
  return { runs, parts, shared, id, clock, calls, called, elapsed, lead, join, pass, until, samples };
}

const sorted = (items: number[]) => items.toSorted((a, b) => a - b);

describe("a run that is spread", () => {
  it("is finished by its leader if nobody comes, with every slot kept full", async () => {
    const { lead, until, calls, elapsed } = await attempt();
    expect(await until(lead().double(20))).toEqual(doubles(20));
    expect(calls.map(({ at }) => at)).toEqual(times(20, (n) => CALL_MS * Math.floor(n / SLOTS)));
    expect(elapsed()).toBe(5 * CALL_MS);
  });

  it("goes on with later parts while one item is slow", async () => {
    const { lead, until, elapsed } = await attempt();
    const outputs = lead({ duration: (item) => (item === 0 ? 10 * CALL_MS : CALL_MS) }).double(31);
    expect(await until(outputs)).toEqual(doubles(31));
    expect(elapsed()).toBe(10 * CALL_MS);
  });

  it("takes a third of the time on three workers, does each item once, and counts them all", async () => {
    const { lead, join, until, called, elapsed } = await attempt();
    const { double, progress } = lead();
    const outputs = double(120);
    const helpers = [join("a"), join("b")];
    expect(await until(outputs)).toEqual(doubles(120));
    expect(elapsed()).toBeLessThanOrEqual(10 * CALL_MS + 400);
    expect(sorted(called())).toEqual(numbers(120));
    expect(progress).toEqual(sorted(progress));
    expect(progress.at(-1)).toBe(120);
    expect(await until(Promise.all(helpers.map(({ ended }) => ended)))).toEqual([undefined, undefined]);
  });

  it("feeds one stage with another's outputs as they come", async () => {
    const { lead, join, until, calls } = await attempt();
    const { coordinator } = lead();
    const outputs = collect(
      coordinator.map(
        1,
        coordinator.map(
          0,
          times(40, (n) => 2 * n + 1),
        ),
      ),
    );
    join("a");
    expect(await until(outputs)).toEqual(times(40, (n) => 8 * n + 4));
    const isFirstStage = calls.map(({ item }) => item % 2 === 1);
    expect(isFirstStage.indexOf(false)).toBeLessThan(isFirstStage.lastIndexOf(true));
  });

  it("keeps a lease for as long as a slow call lasts", async () => {
    const { lead, join, until, called } = await attempt();
    const outputs = lead().double(12);
    join("a", { duration: () => 3 * LEASE_MS });
    expect(await until(outputs)).toEqual(doubles(12));
    expect(called("a")).not.toEqual([]);
    expect(sorted(called())).toEqual(numbers(12));
  });

  it("takes again what a frozen helper held, and refuses what it writes when it wakes", async () => {
    const { lead, join, pass, until, called, samples } = await attempt();
    const outputs = lead().double(60);
    await pass(0);
    const frozen = new ManualClock();
    const ghost = join("ghost", { time: frozen, mustStop: () => called("ghost").length >= SLOTS });
    await pass(LEASE_MS + 2 * CALL_MS);
    expect(called("ghost")).toHaveLength(SLOTS);
    expect(called("leader")).toEqual(expect.arrayContaining(called("ghost")));

    frozen.advance(CALL_MS);
    expect(await ghost.ended).toBeUndefined();
    expect(await until(outputs)).toEqual(doubles(60));
    expect(await samples()).toEqual(times(60, (index) => ({ index, by: "leader" })));
  });

  it("lets a helper give way without losing a call", async () => {
    const { lead, join, pass, until, called, elapsed } = await attempt();
    const outputs = lead().double(40);
    await pass(0);
    const { ended } = join("a", { mustStop: () => elapsed() >= 1500 });
    await until(ended);
    expect([elapsed(), called("a").length]).toEqual([2 * CALL_MS, 2 * SLOTS]);
    expect(await until(outputs)).toEqual(doubles(40));
    expect(sorted(called())).toEqual(numbers(40));
  });

  it.each([new TunesmithError("budget_exceeded", "Spent."), new Error("A bug.")])(
    "ends with a helper's %s",
    async (error) => {
      const { lead, join, pass, until, elapsed } = await attempt();
      const outputs = lead().double(400);
      await pass(0);
      join("a", { duration: () => fail(error) });
      await expect(until(outputs)).rejects.toStrictEqual(error);
      expect(elapsed()).toBeLessThan(CALL_MS);
    },
  );

  it.each(["crashes", "is cut off"])("carries on at once when a helper %s", async (how) => {
    const { lead, join, pass, until, called, elapsed } = await attempt();
    const outputs = lead().double(12);
    await pass(0);
    const crash = () => fail(new TunesmithError("backend_crashed", "Out of memory."));
    const { cutOff } = join("a", how === "crashes" ? { duration: crash } : {});
    await pass(100);
    cutOff.abort();
    expect(await until(outputs)).toEqual(doubles(12));
    expect(called("a")).not.toEqual([]);
    expect(elapsed()).toBe(3 * CALL_MS);
  });

  it.each(["cancel", "claim"])("stops the leader and the helper's long calls at the run's %s", async (ending) => {
    const { runs, id, lead, join, pass, until, elapsed, samples } = await attempt();
    const long = { duration: () => 60 * CALL_MS };
    const outputs = lead(long).double(40);
    await pass(0);
    const { ended } = join("a", long);
    await pass(100);
    await runs[ending](id);
    await expect(until(outputs)).rejects.toMatchObject({ code: "conflict" });
    expect(await until(ended)).toMatchObject({ code: "conflict" });
    expect(elapsed()).toBeLessThanOrEqual(1100);
    expect(await samples()).toEqual([]);
  });

  it("leaves no part and no timer behind when it is stopped", async () => {
    const { lead, pass, parts, shared, clock } = await attempt();
    const { coordinator, double } = lead();
    const outputs = double(40);
    await pass(500);
    await coordinator.stop();
    await expect(outputs).rejects.toThrow();
    expect([await parts.states(shared.attempt), await parts.needingWorkers(clock.now())]).toEqual([[], []]);
    expect(clock.timers.size).toBe(0);
  });
});

function fail(error: Error): never {
  throw error;
}
