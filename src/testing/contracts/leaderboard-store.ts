import { expect, test } from "vitest";
import type { LeaderboardStore } from "../../ports/leaderboard-store.ts";

export function leaderboardStoreContract(open: () => Promise<LeaderboardStore>): void {
  test("boards are numbered, found, paged newest first, and removed", async () => {
    const store = await open();
    const board = { name: null, models: ["a"], evals: ["x"], cells: [{ model: "a", eval: "x", run: "v001" }] };
    const [first, second] = [await store.create(board), await store.create(board)];
    expect([first, second.id]).toMatchObject([{ id: "b001", ...board }, "b002"]);
    expect([await store.find("b001"), await store.find("b003")]).toEqual([first, undefined]);

    const page = await store.list({ limit: 1 });
    expect(page.data).toEqual([second]);
    expect(await store.list({ limit: 1, cursor: page.next_cursor ?? "" })).toEqual({
      data: [first],
      next_cursor: null,
    });

    await store.remove("b002");
    expect([await store.find("b002"), (await store.create(board)).id]).toEqual([undefined, "b003"]);
  });

  test("boards made at once get different numbers", async () => {
    const store = await open();
    const made = await Promise.all([1, 2, 3].map(() => store.create({ name: null, models: [], evals: [], cells: [] })));
    expect(made.map(({ id }) => id).sort()).toEqual(["b001", "b002", "b003"]);
  });
}
