import { expect, it } from "vitest";
import { NO_USAGE } from "../../domain/models/calls/usage.ts";
import type { UsageStore } from "../../ports/usage-store.ts";

export function usageStoreContract(open: () => Promise<UsageStore>): void {
  const entry = (run_id: string | null, model: string, calls = 1) => ({
    ...NO_USAGE,
    run_id,
    model,
    calls,
    nanodollars: calls * 2 ** 40,
  });

  it("adds up by run and model, and filters and pages the totals", async () => {
    const store = await open();
    await Promise.all([store.add([entry("v001", "a")]), store.add([entry("v001", "a")])]);
    await store.add([entry("v001", "b"), entry(null, "a")]);
    const first = await store.list({}, { limit: 2 });
    expect(first.data).toEqual([entry(null, "a"), entry("v001", "b")]);
    expect(await store.list({}, { limit: 2, cursor: first.next_cursor ?? "" })).toEqual({
      data: [entry("v001", "a", 2)],
      next_cursor: null,
    });
    expect((await store.list({ run_id: "v001", model: "b" }, { limit: 9 })).data).toEqual([entry("v001", "b")]);
  });

  it("loses no count when several add to new rows at once", async () => {
    const store = await open();
    const both = [entry("v001", "a"), entry("v001", "b")];
    await Promise.all([1, 2, 3, 4].flatMap(() => [store.add(both), store.add(both.toReversed())]));
    expect((await store.list({}, { limit: 9 })).data.map(({ calls }) => calls)).toEqual([8, 8]);
  });
}
