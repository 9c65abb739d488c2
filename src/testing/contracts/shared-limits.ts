import { expect, it } from "vitest";
import { range } from "../../domain/collections.ts";
import type { CallStage, RateLimits } from "../../domain/models/calls/rates.ts";
import type { RateLedger } from "../../ports/rate-ledger.ts";
import type { UsageStore } from "../../ports/usage-store.ts";

/** Moves the adapter's clock on. A real one runs as well, so the tests keep ten seconds clear of each edge. */
type Pass = (ms: number) => unknown;

export function rateLedgerContract(open: () => Promise<{ ledger: RateLedger; pass: Pass }>): void {
  async function provider(rates: RateLimits) {
    const { ledger, pass } = await open();
    /** Reports calls as `{id: tokens}`, and gives the ids that may go. */
    const at =
      (stage: CallStage) =>
      async (calls: Record<string, number>, name = "cloud") => {
        const reported = Object.entries(calls).map(([id, tokens]) => ({ id, stage, tokens }));
        return (await ledger.report(name, rates, reported)).admitted;
      };
    return { pass, ask: at("waiting"), renew: at("sent"), end: at("ended"), withdraw: at("withdrawn") };
  }

  it("admits no more than the rate, however many ask at once, and keeps providers apart", async () => {
    const { ask } = await provider({ requests_per_minute: 7 });
    const admitted = await Promise.all(range(20).map((worker) => ask({ [`a${worker}`]: 1, [`b${worker}`]: 1 })));
    expect(admitted.flat()).toHaveLength(7);
    expect(await ask({ c: 1 }, "other")).toEqual(["c"]);
  });

  it("counts a call for as long as it is renewed, and for a minute after its end", async () => {
    const { ask, renew, end, pass } = await provider({ requests_per_minute: 1 });
    await ask({ long: 1 });
    for (let round = 0; round < 3; round++) {
      await pass(80_000);
      expect(await ask({ next: 1 })).toEqual([]);
      await renew({ long: 1 });
    }
    await end({ long: 1 });
    await pass(50_000);
    expect(await ask({ next: 1 })).toEqual([]);
    await pass(10_000);
    expect(await ask({ next: 1 })).toEqual(["next"]);
  });

  it("counts the ceiling until the real tokens are known, and nothing of a call that was withdrawn", async () => {
    const { ask, end, withdraw } = await provider({ tokens_per_minute: 100 });
    expect(await ask({ a: 60, b: 60 })).toEqual(["a"]);
    await end({ a: 41 });
    expect(await ask({ b: 60, c: 59 })).toEqual([]);
    await withdraw({ b: 0 });
    expect(await ask({ c: 59 })).toEqual(["c"]);
    await withdraw({ c: 0 });
    expect(await ask({ d: 59, e: 1 })).toEqual(["d"]);
  });

  it("keeps room for whoever has waited longest, without holding up those who fit as well", async () => {
    const { ask, end } = await provider({ tokens_per_minute: 100 });
    await ask({ first: 100 });
    expect(await ask({ patient: 80 })).toEqual([]);
    await end({ first: 0 });
    expect(await ask({ eager: 20, greedy: 20 })).toEqual(["eager"]);
    expect(await ask({ patient: 80 })).toEqual(["patient"]);
  });

  it("sends an oversized call alone, and lets no small one overtake it", async () => {
    const { ask, end, pass } = await provider({ tokens_per_minute: 100 });
    await ask({ first: 1 });
    await end({ first: 1 });
    await pass(50_000);
    expect([await ask({ huge: 500 }), await ask({ small: 1 })]).toEqual([[], []]);
    await pass(10_000);
    expect([await ask({ small: 1 }), await ask({ huge: 500 }), await ask({ small: 1 })]).toEqual([[], ["huge"], []]);
  });

  it("lets a dead worker's place in line lapse, and later its calls in flight", async () => {
    const { ask, pass } = await provider({ tokens_per_minute: 100 });
    expect(await ask({ deadSent: 60, deadWaiting: 60 })).toEqual(["deadSent"]);
    await pass(20_000);
    expect(await ask({ a: 40, b: 60 })).toEqual([]);
    await pass(10_000);
    expect(await ask({ a: 40, b: 60 })).toEqual(["a"]);
    await pass(50_000);
    expect(await ask({ b: 60 })).toEqual([]);
    await pass(10_000);
    expect(await ask({ b: 60 })).toEqual(["b"]);
  });

  it("admits a call again, and counts it once, if its admission never arrived", async () => {
    const { ask } = await provider({ requests_per_minute: 2 });
    await ask({ a: 1 });
    expect(await ask({ a: 1, b: 1, c: 1 })).toEqual(["a", "b"]);
  });
}

export function budgetContract(open: () => Promise<{ store: UsageStore; pass: Pass }>): void {
  const call = (id: string | number, amount: number, runId = "v001") => ({ id: String(id), runId, amount });

  it("never reserves past a run's cap, however many ask at once", async () => {
    const { store } = await open();
    expect(await store.reserve(call("huge", 101), 100)).toBe("spent");
    const answers = await Promise.all(range(30).map((id) => store.reserve(call(id, 10), 100)));
    expect(answers.sort()).toEqual([...Array(20).fill("busy"), ...Array(10).fill("reserved")]);
    expect(await store.reserve(call("other", 100, "v002"), 100)).toBe("reserved");
  });

  it("gives back what was not charged, once, and takes more if more was", async () => {
    const { store } = await open();
    await store.reserve(call("a", 100), 100);
    for (let repeat = 0; repeat < 2; repeat++) await store.settle(call("a", 100), 93);
    expect(await store.reserve(call("b", 8), 100)).toBe("spent");
    expect(await store.reserve(call("b", 7), 100)).toBe("reserved");
    await store.settle(call("b", 7), 8);
    expect(await store.reserve(call("c", 0), 100)).toBe("spent");
  });

  it("never calls a budget spent while refunds race with reservations", async () => {
    const { store } = await open();
    const answers = new Set<string>();
    const work = async (worker: number) => {
      for (let turn = 0; turn < 25; turn++) {
        const whole = call(`${worker}.${turn}`, 100);
        const answer = await store.reserve(whole, 100);
        answers.add(answer);
        if (answer === "reserved") await store.settle(whole, 0);
      }
    };
    await Promise.all(range(4).map(work));
    expect([...answers].sort()).toEqual(["busy", "reserved"]);
  });

  it("takes a reservation that is no longer renewed as spent, until its worker turns out to be alive", async () => {
    const { store, pass } = await open();
    await store.reserve(call("slow", 60), 100);
    await pass(20_000);
    await store.renew(call("slow", 60));
    await pass(20_000);
    expect(await store.reserve(call("next", 60), 100)).toBe("busy");
    await pass(10_000);
    expect(await store.reserve(call("next", 60), 100)).toBe("spent");
    await store.settle(call("slow", 60), 40);
    expect(await store.reserve(call("next", 60), 100)).toBe("reserved");
  });
}
