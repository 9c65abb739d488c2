import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { meanOf } from "../../../src/domain/statistics/moments.ts";
import { serve } from "../../support/service.ts";

const REWARD = "env/all/reward/total";
const PROMPTS = `q,a\n${Array.from("abcdefghij", (letter) => `${letter},never\n`).join("")}`;
const GRPO = {
  kind: "grpo",
  base_model: "builtin/tiny",
  dataset: "prompts",
  columns: { input: "q", target: "a" },
  rewards: [{ type: "pattern", pattern: "^[a-z]" }],
  batch_size: 4,
  group_size: 16,
  generation: { max_tokens: 1 },
  learning_rate: 0.003,
  test_size: 2,
  epochs: 3,
};

const untimed = (metrics) => metrics.map(({ "time/total": _, ...rest }) => rest);

async function start(options = {}) {
  const api = await serve(options);
  await api.upload("prompts", PROMPTS);
  const weights = (id) =>
    readFileSync(join(api.dataDir, "artifacts/runs", id, "checkpoints/final/adapter_model.safetensors"), "base64");
  return { ...api, weights };
}

test("grpo raises the reward, in the same steps through the Tinker client, and keeps its rollouts", async () => {
  const cluster = await serve();
  const api = await start({ overrides: [`providers.cluster={type: tinker, base_url: "${cluster.url}"}`] });
  const run = await api.run(GRPO);
  expect(run).toMatchObject({ error: null, result: { model: "e001-final", steps: 6, test_reward: 1 } });
  const metrics = await api.list("e001", "metrics");
  expect(metrics[0][REWARD]).toBeLessThan(0.4);
  expect(run.result.reward).toBeGreaterThan(0.9);

  const remote = await api.run({ ...GRPO, backend: "cluster" });
  expect(remote.result.reward).toBeGreaterThan(0.9);
  expect((await api.list("e002", "metrics")).map((step) => step[REWARD])).toEqual(metrics.map((step) => step[REWARD]));

  const path = "/v1/runs/e001/steps/1/rollouts?limit=32";
  const first = await api.get(path);
  const second = await api.get(`${path}&cursor=${first.next_cursor}`);
  const rollouts = [...first.data, ...second.data];
  expect(second.next_cursor).toBeNull();
  expect(rollouts).toEqual((await api.list("e001", "samples")).slice(64, 128));
  expect(meanOf(rollouts.map(({ reward }) => reward))).toBe(metrics[1][REWARD]);
  for (const { output, reward } of rollouts) expect(reward).toBe(Number(/^[a-z]/i.test(output.trim())));
  expect((await api.get("/v1/runs/e001/steps/6/rollouts")).data).toEqual([]);

  const { dataset, columns, generation } = GRPO;
  await api.upload("pairs", "prompt,chosen,rejected\na,y,n\nb,y,n\nz,y,n\n");
  await api.run({ kind: "dpo", base_model: "e001-final", dataset: "pairs" });
  const { id, warnings } = await api.run({ kind: "eval", model: "e003-final", dataset, columns, generation });
  expect(warnings).toEqual([
    expect.stringMatching(/trained on the question in 2 rows.*--against pairs/),
    expect.stringMatching(/trained on the question in 8 rows.*--against prompts/),
  ]);
  expect((await api.call(`/v1/runs/${id}/steps/0/rollouts`)).body.code).toBe("invalid_request");
});

test("a resumed run keeps its KL reference, and stores no rollout twice", async () => {
  const api = await start();
  const spec = {
    ...GRPO,
    group_size: 8,
    kl_penalty_coef: 0.1,
    loss: "ppo",
    num_substeps: 2,
    save_every: 3,
    epochs: 12,
  };
  await api.post("/v1/runs", spec);
  await api.reached("e001", 4);
  expect((await api.post("/v1/runs/e001/cancel")).body.status).toBe("cancelled");
  await api.post("/v1/runs/e001/resume");
  await api.finished("e001");
  await api.run(spec);

  const metrics = untimed(await api.list("e001", "metrics"));
  expect(metrics[0].kl_policy_base).toBeCloseTo(0, 4);
  expect(metrics.at(-1).kl_policy_base).toBeGreaterThan(0.3);
  expect(metrics).toEqual(untimed(await api.list("e002", "metrics")));
  expect(await api.list("e001", "samples")).toEqual(await api.list("e002", "samples"));
  expect(api.weights("e001")).toBe(api.weights("e002"));
});

test("constant groups give no gradient and are explained, and bad specs are refused", async () => {
  const api = await start();
  for (const drop_constant_groups of [false, true]) {
    const run = await api.run({
      ...GRPO,
      rewards: ["contains"],
      normalize_advantages: true,
      drop_constant_groups,
      epochs: 1,
    });
    expect(run).toMatchObject({ error: null, warnings: [expect.stringContaining("earned the same reward")] });
    for (const step of await api.list(run.id, "metrics")) {
      expect(step).toMatchObject({ grad_norm: 0, [REWARD]: 0, "env/all/by_group/frac_all_bad": 1 });
    }
  }
  for (const [change, detail] of [
    [{ group_size: 1 }, "Use 2 or more"],
    [{ generation: { temperature: 0 } }, "must be above 0"],
    [{ clip_high: 2 }, "loss: ppo"],
    [{ max_length: 2 }, "no room for a reply"],
  ]) {
    const refusal = { status: 422, body: { detail: expect.stringContaining(detail) } };
    expect(await api.post("/v1/runs", { ...GRPO, ...change })).toMatchObject(refusal);
  }
});
