import { expect, test, vi } from "vitest";
import { RunWorker } from "../../../src/app/runs/run-worker.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { collect } from "../../../src/domain/page.ts";
import { gate, interceptAttempts } from "../../support/attempts.ts";
import { cancellingAt } from "../../support/cancelling.ts";
import { childrenOf, PARENT, parentKind } from "../../support/parent-runs.ts";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";
import { teacher } from "../../support/teacher.ts";

const SFT = { ...PETS_SFT, epochs: 3, save_every: 0 };
const STEPS = [...Array(9).keys()];
const EVAL = {
  kind: "eval",
  model: "teacher",
  dataset: "pets",
  columns: { input: "animal", target: "sound" },
  limit: 4,
  concurrency: 1,
  cache: false,
};

async function start(rebinds, overrides: string[] = [], dataDir?: string) {
  let container;
  const api = await serve({
    dataDir,
    overrides: [...overrides, "runs.concurrency=1", "runs.max_queued=1"],
    rebind(bound) {
      container = bound;
      for (const rebind of rebinds) rebind(bound);
    },
  });
  if (!dataDir) {
    await api.upload("pets", PETS_CSV);
    expect((await api.post("/v1/runs", PARENT)).status).toBe(202);
  }
  return { ...api, container };
}

/** A teacher that holds back its reply to one call. */
async function holdingCall(number: number) {
  const held = gate();
  let calls = 0;
  const fake = await teacher(async () => {
    if (++calls === number) await held.wait();
    return "meow";
  });
  return { ...fake, held };
}

test("children run in their parent's slot, once for each key, and only their parent controls them", async () => {
  const { prompts, overrides } = await teacher();
  const stages = new Set();
  const work = parentKind(async (run) => {
    const before = await run.child("a");
    const [first] = await Promise.all([
      run.runChild(EVAL, "a", { onProgress: ({ stage }) => stages.add(stage) }),
      run.runChild(EVAL, "a"),
    ]);
    const again = await run.runChild({ kind: "nonsense" }, "a");
    const refused = await run.runChild({ ...EVAL, dataset: "lost" }, "b").catch(({ code }) => code);
    const ids = [before?.id, first.id, again.id, (await run.child("a"))?.id];
    return { ids, refused, samples: (await collect(run.samples(first.id))).length };
  });
  const api = await start([work], overrides);
  expect(await api.finished("t001")).toMatchObject({
    parent: null,
    result: { ids: [null, "v001", "v001", "v001"], refused: "unknown_dataset", samples: 4 },
  });
  expect(prompts).toHaveLength(4);
  expect([...stages]).toEqual(["loading", "evaluating"]);

  expect((await api.run({ kind: "eval", model: "teacher", replies_from: "v001" })).status).toBe("succeeded");
  expect(await childrenOf(api)).toEqual(["v001 succeeded"]);
  for (const action of ["cancel", "resume"]) {
    expect(await api.post(`/v1/runs/v001/${action}`)).toMatchObject({
      status: 409,
      body: { detail: `Run v001 is part of run t001. To ${action} it, ${action} t001.` },
    });
  }
});

test("`stop` makes a training child save, and it carries on only when asked without one that has aborted", async () => {
  const stop = new AbortController();
  const logged: number[] = [];
  const stopAtStep2 = interceptAttempts("addMetrics", (write, { step }) => {
    if (logged.push(step) === 3) stop.abort();
    return write();
  });
  const work = parentKind(async (run) => {
    const ended = [];
    for (const key of ["a", "a", "b"]) ended.push((await run.runChild(SFT, key, { stop: stop.signal })).status);
    const [saved, taken] = [(await collect(run.checkpoints("e001"))).map(({ step }) => step), logged.length];
    return { ended, saved, taken, afterwards: (await run.runChild(SFT, "a")).status };
  });
  const { result } = await (await start([stopAtStep2, work])).finished("t001");
  expect(result).toMatchObject({ ended: Array(3).fill("cancelled"), saved: [result.taken], afterwards: "succeeded" });
  expect(result.taken).toBeLessThan(6);
  expect(logged).toEqual(STEPS);
});

test("cancelling a parent saves its training child, and resuming it repeats no step", async () => {
  const { logged, rebind, cancelled } = cancellingAt([2], "t001");
  const rejections = [];
  const work = parentKind((run) =>
    run.runChild(SFT, "a").catch((error) => {
      rejections.push(error === run.signal.reason);
      throw error;
    }),
  );
  const api = await start([rebind, work]);
  expect((await cancelled(api)).status).toBe("cancelled");
  expect(rejections).toEqual([true]);
  expect(await childrenOf(api)).toEqual(["e001 cancelled"]);
  expect(await api.list("e001", "checkpoints")).toMatchObject([{ step: logged.length }]);

  await api.post("/v1/runs/t001/resume");
  expect((await api.finished("t001")).result).toMatchObject({ id: "e001", status: "succeeded" });
  expect(logged).toEqual(STEPS);
});

test.for([
  ["stop", "queued"],
  ["crash", "running"],
])("after a %s, only the parent is queued, and it carries on its unfinished child", async ([how, left]) => {
  const { prompts, overrides, held } = await holdingCall(7);
  const work = parentKind(async (run) => {
    for (const key of ["a", "b"]) await run.runChild(EVAL, key);
  });
  let isDead = false;
  const dying = interceptAttempts("end", async (write) => (isDead ? undefined : write()));
  const first = await start([dying, work], overrides);
  await held.reached;
  isDead = how === "crash";
  await (isDead ? first.close() : first.stop());

  const idle = await serve({ dataDir: first.dataDir, resume: false });
  expect(await childrenOf(idle)).toEqual(["v001 succeeded", `v002 ${left}`]);
  await idle.close();

  let add;
  const watch = (container) => (add = vi.spyOn(container.get(TOKENS.queue), "add"));
  const api = await start([watch, work], overrides, first.dataDir);
  expect((await api.finished("t001")).status).toBe("succeeded");
  expect(add.mock.calls).toEqual([["t001"]]);
  expect(await childrenOf(api)).toEqual(["v001 succeeded", "v002 succeeded"]);
  expect(prompts).toHaveLength(9);
});

test("a worker whose run was taken over stops its child, and changes nothing", async () => {
  const { overrides, held } = await holdingCall(2);
  const rejections = [];
  const work = parentKind((run) =>
    run.runChild(EVAL, "a").catch((error) => rejections.push(error === run.signal.reason)),
  );
  const api = await start([work], overrides);
  await held.reached;
  const never = new AbortController().signal;
  await api.container.get(RunWorker).handle("t001", never, never);
  const stored = await api.get("/v1/runs");
  held.open();
  await api.container.get(TOKENS.queue).drain();
  expect(rejections).toEqual([true]);
  expect(await api.get("/v1/runs")).toEqual(stored);
  expect(await childrenOf(api)).toEqual(["v001 succeeded"]);
});

test("a parent that fails stops its running child, and resuming it tries its failed child again", async () => {
  const held = gate();
  let isBroken = true;
  const { overrides } = await teacher(async ({ max_tokens }) => {
    if (isBroken && max_tokens === 1) await held.wait();
    return isBroken ? { status: 400 } : "meow";
  });
  const work = parentKind(async (run) => {
    const slow = run.runChild({ ...EVAL, generation: { max_tokens: 1 } }, "slow");
    await held.reached;
    await run.runChild(EVAL, "quick");
    isBroken = false;
    const { error } = await run.runChild(EVAL, "quick");
    if (error) throw new TunesmithError("conflict", "A step failed.");
    await slow;
  });
  const api = await start([work], overrides);
  expect((await api.finished("t001")).error).toMatchObject({ message: "A step failed." });
  expect(await childrenOf(api)).toEqual(["v001 cancelled", "v002 failed"]);
  expect(api.container.get(RunWorker).slotsTaken).toBe(0);
  await api.post("/v1/runs/t001/resume");
  expect((await api.finished("t001")).status).toBe("succeeded");
  expect(await childrenOf(api)).toEqual(["v001 succeeded", "v002 succeeded"]);
});
