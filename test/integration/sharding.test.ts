import { describe, expect, it, onTestFinished, vi } from "vitest";
import { openPostgres } from "../../src/adapters/sql/postgres/postgres.ts";
import { shardStoreContract } from "../../src/testing/contracts/shard-store.ts";
import { childrenOf, PARENT, parentKind } from "../support/parent-runs.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve, serveApart } from "../support/service.ts";
import { shardStores } from "../support/shard-stores.ts";
import { SHARDED_EVAL, SHARDED_PIPELINE, SLOTS, TOPICS, traceOf } from "../support/sharded-runs.ts";
import { teacher } from "../support/teacher.ts";
import { freshDatabase, POOL_OPTIONS } from "./support/servers.ts";

describe("parts of runs on PostgreSQL", () =>
  shardStoreContract(async () => {
    const db = await openPostgres(await freshDatabase(), POOL_OPTIONS);
    onTestFinished(() => db.destroy());
    return shardStores(db);
  }));

it.each([SHARDED_EVAL, SHARDED_PIPELINE])(
  "a helper's kill -9 costs a spread $kind only its calls in flight",
  async (spec) => {
    let held: (() => void)[] | undefined;
    const { prompts, overrides } = await teacher(async ({ prompt }) => {
      if (held) await new Promise<void>((resolve) => held?.push(resolve));
      return `${prompt}!`;
    });
    const holding = (count: number) => vi.waitFor(() => expect(held).toHaveLength(count), { timeout: 60_000 });
    const answer = () => {
      for (const resolve of held?.splice(0) ?? []) resolve();
    };

    const alone = await serve({ overrides });
    await alone.upload("topics", TOPICS);
    const expected = await traceOf(alone, await alone.run(spec));
    const calls = prompts.splice(0).length;

    vi.stubEnv("DATABASE_URL", await freshDatabase());
    onTestFinished(() => void vi.unstubAllEnvs());
    const team = [
      ...overrides,
      "database.type=postgres",
      "artifacts.type=folder",
      `artifacts.path=${scratchFolder()}`,
      "runs.lease_seconds=5",
    ];
    const leader = await serve({ overrides: team });
    await leader.upload("topics", TOPICS);
    held = [];
    const { id } = (await leader.post("/v1/runs", spec)).body;
    await holding(SLOTS);
    const helper = await serveApart(scratchFolder(), team);
    // In the second round the helper has stored replies, and is waiting for others.
    await holding(2 * SLOTS);
    answer();
    await holding(2 * SLOTS);
    await helper.kill();
    answer();
    held = undefined;

    expect(await traceOf(leader, await leader.finished(id))).toEqual(expected);
    expect(prompts).toHaveLength(calls + SLOTS);
  },
);

it("a child eval is spread over workers, and another worker carries it on with its parent", async () => {
  let held: (() => void)[] | undefined = [];
  const { prompts, overrides } = await teacher(async ({ prompt }) => {
    if (held) await new Promise<void>((resolve) => held?.push(resolve));
    return `${prompt}!`;
  });
  vi.stubEnv("DATABASE_URL", await freshDatabase());
  const shared = ["database.type=postgres", "artifacts.type=folder", `artifacts.path=${scratchFolder()}`];
  const rebind = parentKind((run) => run.runChild(SHARDED_EVAL, "eval"));
  const node = () => serve({ overrides: [...overrides, ...shared, "runs.concurrency=1"], rebind });
  const leader = await node();
  await leader.upload("topics", TOPICS);
  await leader.post("/v1/runs", PARENT);
  await expect.poll(() => held).toHaveLength(SLOTS);
  const helper = await node();
  await expect.poll(() => held).toHaveLength(2 * SLOTS);
  await leader.stop();
  for (const resolve of held) resolve();
  held = undefined;

  expect((await helper.finished("t001")).result).toMatchObject({ id: "v001", result: { counts: { scored: 80 } } });
  expect(await childrenOf(helper)).toEqual(["v001 succeeded"]);
  expect(prompts.length).toBeLessThanOrEqual(80 + 2 * SLOTS);
  expect((await fetch(`${helper.url}/v1/runs/t001`, { method: "DELETE" })).status).toBe(204);
  expect((await helper.get("/v1/runs")).data).toEqual([]);
});
