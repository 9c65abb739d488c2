import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TOKENS } from "../../src/app/tokens.ts";
import { gate, untimed } from "../support/attempts.ts";
import { cancellingAt } from "../support/cancelling.ts";
import { PETS_CSV, PETS_DPO, PETS_SFT, PREFERENCES_CSV } from "../support/pets.ts";
import { proxyTo } from "../support/proxy.ts";
import { serve } from "../support/service.ts";
import { tinkerClient } from "../support/tinker-client.ts";

const ON_POLICY = { ...PETS_SFT, epochs: 2, group_size: 2, generation: { max_tokens: 3 } };

test.each([
  { ...PETS_SFT, epochs: 3, test_size: 6, eval_every: 2, save_best: true },
  { ...PETS_DPO, epochs: 3 },
  { ...ON_POLICY, kind: "grpo", rewards: ["f1"], kl_penalty_coef: 0.1 },
  { ...ON_POLICY, kind: "distill", teacher: "builtin/tiny", teacher_prompt: "Be brief.", columns: { input: "animal" } },
])("a cancelled $kind run saves first, repeats no step, and ends as an unbroken one", async (spec) => {
  const { rebind, logged, cancelled } = cancellingAt([1]);
  const api = await serve({ rebind });
  await api.upload("pets", PETS_CSV);
  await api.upload("preferences", PREFERENCES_CSV);
  expect((await api.post("/v1/runs", spec)).body).toMatchObject({ id: "e001" });
  expect(await cancelled(api)).toMatchObject({ status: "cancelled" });
  expect((await api.list("e001", "checkpoints")).at(-1).step).toBe(logged.length);

  await api.post("/v1/runs/e001/resume");
  const { result } = await api.finished("e001");
  expect(logged).toEqual([...Array(result.steps).keys()]);
  await api.run(spec);
  expect(untimed(await api.list("e001", "metrics"))).toEqual(untimed(await api.list("e002", "metrics")));
  const file = (id, name) => readFileSync(join(api.dataDir, "artifacts/runs", id, "checkpoints/final", name));
  for (const name of ["adapter_model.safetensors", "optimizer.safetensors"]) {
    expect(file("e001", name).equals(file("e002", name))).toBe(true);
  }
});

test.each([
  ["a step", "optim_step", 0, 1],
  ["the save", "save_weights", 3600, 2],
])("a back end that hangs in %s holds up neither the cancel nor the next run", async (_, route, seconds, cancels) => {
  let backends;
  const api = await serve({
    overrides: [`runs.cancel_seconds=${seconds}`, "runs.concurrency=1"],
    rebind: (container) => (backends = container.get(TOKENS.backends)),
  });
  const hung = gate();
  onTestFinished(hung.open);
  const proxy = await proxyTo(api.url, (call, forward) => (call.route === route ? hung.wait() : forward()));
  const cluster = tinkerClient(proxy.url);
  backends.set("cluster", cluster);
  onTestFinished(() => cluster.close());
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", { ...PETS_SFT, backend: "cluster", epochs: 1000 });
  await (route === "optim_step" ? hung.reached : api.reached("e001", 0));

  const answers = [api.post("/v1/runs/e001/cancel")];
  await hung.reached;
  // The second does not wait, and ends the first one's wait too.
  if (cancels > 1) answers.push(api.post("/v1/runs/e001/cancel"));
  for (const answer of answers) expect((await answer).body.status).toBe("cancelled");
  expect((await api.run({ ...PETS_SFT, max_steps: 1 })).status).toBe("succeeded");
});
