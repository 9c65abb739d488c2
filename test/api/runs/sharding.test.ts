import { describe, expect, it, vi } from "vitest";
import { SqlShardStore } from "../../../src/adapters/sql/runs/sql-shard-store.ts";
import { Datasets } from "../../../src/app/data/datasets/datasets.ts";
import { PipelineStorage } from "../../../src/app/data/pipelines/pipeline-storage.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { collect } from "../../../src/domain/page.ts";
import { serve } from "../../support/service.ts";
import { SHARDED_EVAL, SHARDED_PIPELINE, SLOTS, TOPICS, traceOf } from "../../support/sharded-runs.ts";
import { teacher } from "../../support/teacher.ts";

const SHARED = ["runStore", "shardStore", "datasetStore", "replyCache", "usageStore", "artifacts"] as const;

/** Two workers on one embedded database, each with its own queue. `hold` keeps the provider's replies back. */
async function pair(reply = ({ prompt }) => `${prompt}!`, rebindHelper = (_container) => {}) {
  let held: (() => void)[] | undefined;
  const { prompts, overrides } = await teacher(async (asked) => {
    if (held) await new Promise<void>((resolve) => held?.push(resolve));
    return reply(asked);
  });
  let first;
  const leader = await serve({
    overrides,
    rebind(container) {
      first = container;
      container.rebind(TOKENS.shardStore).toConstantValue(new SqlShardStore(container.get(TOKENS.runStore).db));
    },
  });
  const helper = await serve({
    overrides: [...overrides, "runs.concurrency=1"],
    rebind(container) {
      for (const name of SHARED) container.rebind(TOKENS[name]).toConstantValue(first.get(TOKENS[name]));
      rebindHelper(container);
    },
  });
  await leader.upload("topics", TOPICS);
  const holding = (count: number) => vi.waitFor(() => expect(held).toHaveLength(count), { timeout: 10_000 });
  const release = () => {
    for (const resolve of held ?? []) resolve();
    held = undefined;
  };
  /** Resolves once the workers have all their slots full. */
  async function start(spec: object, workers = 2) {
    held = [];
    const { id } = (await leader.post("/v1/runs", spec)).body;
    await holding(workers * SLOTS);
    return id;
  }
  async function alone() {
    const api = await serve({ overrides });
    await api.upload("topics", TOPICS);
    return api;
  }
  return { leader, helper, prompts, start, holding, release, alone, container: first };
}

describe.each([SHARDED_EVAL, SHARDED_PIPELINE])("a $kind on two workers", (spec) => {
  it("gives what one worker gives from the same calls, when failed rows are tried again too", async () => {
    let flaky = true;
    const { leader, prompts, start, release, alone } = await pair(({ prompt, seed }) => {
      if (flaky && prompt.endsWith("17")) return { status: 400 };
      if (flaky && prompt.startsWith("A Q t2!")) return { cutOff: "So" };
      return prompt.startsWith("A") ? `${prompt} ${seed}` : `${prompt}!`;
    });
    async function history(api, id: string) {
      const first = await traceOf(api, await api.finished(id));
      flaky = false;
      await api.post(`/v1/runs/${id}/resume`);
      const second = await traceOf(api, await api.finished(id));
      flaky = true;
      return { first, second, asked: prompts.splice(0).sort() };
    }
    const one = await alone();
    const expected = await history(one, (await one.post("/v1/runs", spec)).body.id);
    expect(expected.first.result.counts.failed).toBeGreaterThan(0);
    expect(expected.second.result.counts.failed).toBe(0);

    const id = await start(spec);
    release();
    expect(await history(leader, id)).toEqual(expected);
  });
});

describe("a helper", () => {
  it("starts a run of its own at once, and loses no call by giving way to it", async () => {
    const { leader, helper, prompts, start, holding, release } = await pair();
    const id = await start(SHARDED_EVAL);
    const own = (await helper.post("/v1/runs", { ...SHARDED_EVAL, limit: 1, repeats: 1 })).body.id;
    await holding(2 * SLOTS + 1);
    release();
    expect((await helper.finished(own)).status).toBe("succeeded");
    expect((await leader.finished(id)).result.counts.scored).toBe(80);
    expect(prompts).toHaveLength(81);
  });

  it("that cannot open the run's model says so, and leaves the run to the others", async () => {
    const warn = vi.fn();
    const { leader, start, release } = await pair(undefined, (container) => {
      container.get(TOKENS.logger).warn = warn;
      delete container.get(TOKENS.config).providers.remote;
    });
    const id = await start(SHARDED_EVAL, 1);
    const said = [{ run: id, err: expect.objectContaining({ code: "invalid_config" }) }, "could not help with run"];
    await vi.waitFor(() => expect(warn.mock.calls).toEqual([said]), { timeout: 10_000 });
    release();
    expect((await leader.finished(id)).result.counts.scored).toBe(80);
  });

  it("finishes the parts that it holds when it is asked to stop", async () => {
    const { leader, helper, prompts, start, release } = await pair();
    const id = await start(SHARDED_EVAL);
    const stopped = helper.stop();
    release();
    await stopped;
    expect((await leader.finished(id)).result.counts.scored).toBe(80);
    expect(prompts).toHaveLength(80);
  });
});

describe("a pipeline's leader that was presumed dead", () => {
  it("leaves alone its successor's spool and count of passes, and publishes nothing", async () => {
    const { container, leader } = await pair();
    const [runs, pipelineStorage] = [container.get(TOKENS.runStore), container.get(PipelineStorage)];
    const { id } = await runs.create({ idPrefix: "p", spec: { kind: "pipeline" }, models: {}, warnings: [] });
    const [ghost, successor] = [await runs.claim(id), await runs.claim(id)].map(({ number }) => ({
      id,
      fileAttempt: number,
    }));

    const spooled = await pipelineStorage.spool(successor, 0, [{ id: "successor's" }]);
    await pipelineStorage.spool(ghost, 0, [{ id: "ghost's" }]);
    await pipelineStorage.clearSpools(ghost);
    expect(await collect(spooled())).toEqual([{ id: "successor's" }]);

    for (const pass of [0, 1, 0]) await pipelineStorage.endPass(id, pass);
    expect(await pipelineStorage.completedPasses(id)).toBe(2);

    const output = { name: "qa", origin: { type: "upload" }, rows: [{ line: 1, values: { a: 1 } }] };
    const saved = container.get(Datasets).save({ ...output, by: { run: id, number: ghost.fileAttempt } });
    await expect(saved).rejects.toMatchObject({ code: "conflict" });
    expect((await leader.get("/v1/datasets/qa")).code).toBe("unknown_dataset");
  });
});
