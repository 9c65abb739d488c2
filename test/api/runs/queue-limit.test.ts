import { expect, test } from "vitest";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const { kind: _, model, ...TASK } = { ...PETS_EVAL, limit: 2 };
const BOARD = { models: ["a", "b"].map((label) => ({ label, model })), evals: [TASK] };
const FULL = { status: 429, body: { code: "queue_full", detail: expect.stringContaining("runs.max_queued") } };

async function bounded(max, options = { worker: false }) {
  const api = await serve({ overrides: [`runs.max_queued=${max}`, "runs.concurrency=1"], ...options });
  await api.upload("pets", PETS_CSV);
  return { ...api, statuses: async () => (await api.get("/v1/runs")).data.map(({ status }) => status).reverse() };
}

test("submissions that race fill the queue exactly, and a repeat still gets its run", async () => {
  const api = await bounded(3);
  const submit = (key) => api.post("/v1/runs", PETS_EVAL, { "idempotency-key": key });
  const keys = [..."abcdefgh"];
  const answers = await Promise.all(keys.map(submit));
  expect(answers.map(({ status }) => status).sort()).toEqual([202, 202, 202, 429, 429, 429, 429, 429]);

  const taken = answers.findIndex(({ status }) => status === 202);
  expect((await submit(keys[taken])).body.id).toBe(answers[taken].body.id);
  const refused = await fetch(`${api.url}/v1/runs`, { method: "POST", body: JSON.stringify(PETS_EVAL) });
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "30"]);
  expect((await api.post("/v1/runs/v001/resume")).status).toBe(200);

  await api.post("/v1/runs/v001/cancel");
  expect((await submit(keys[answers.findIndex(({ status }) => status === 429)])).body.id).toBe("v004");
  expect(await api.post("/v1/runs/v001/resume")).toMatchObject(FULL);
  expect(await api.statuses()).toEqual(["cancelled", "queued", "queued", "queued"]);
});

test("a leaderboard is queued, or resumed, whole or not at all", async () => {
  const api = await bounded(3);
  await api.post("/v1/leaderboards", BOARD);
  expect(await api.post("/v1/leaderboards", BOARD)).toMatchObject(FULL);
  expect([await api.statuses(), (await api.get("/v1/leaderboards")).data.length]).toEqual([["queued", "queued"], 1]);

  await api.post("/v1/leaderboards/b001/cancel");
  await api.post("/v1/leaderboards", BOARD);
  expect(await api.post("/v1/leaderboards/b001/resume")).toMatchObject(FULL);
  expect(await api.statuses()).toEqual(["cancelled", "cancelled", "queued", "queued"]);
});

test("a training run's own evals are queued past the limit", async () => {
  const api = await bounded(1, {});
  const run = await api.run({ ...PETS_SFT, max_steps: 3, save_every: 1, evals: [TASK] });
  expect(run).toMatchObject({
    status: "succeeded",
    warnings: expect.not.arrayContaining([expect.stringMatching(/queue/)]),
  });
  expect((await api.get("/v1/runs?kind=eval")).data).toHaveLength(3);
});
