import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { interceptAttempts } from "../../support/attempts.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve, serveApart } from "../../support/service.ts";

const PETS =
  "animal,sound,wrong\ncat,meow,moo\ndog,woof,buzz\ncow,moo,meow\nbee,buzz,woof\nowl,hoot,baa\newe,baa,hoot\n";
const SAVE_EVERY = 4;
const COMMON = {
  base_model: "builtin/tiny",
  dataset: "pets",
  batch_size: 2,
  learning_rate: 0.002,
  test_size: 1,
  eval_every: 3,
  save_every: SAVE_EVERY,
};
const ON_POLICY = { ...COMMON, columns: { input: "animal" }, group_size: 3, generation: { max_tokens: 4 }, epochs: 10 };

// Each has a reference or a teacher, which a resume must not move. The quickest starts last, or it would end first.
const SPECS = [
  { kind: "grpo", ...ON_POLICY, rewards: ["inverse_loss"], kl_penalty_coef: 0.1 },
  { kind: "distill", ...ON_POLICY, teacher_prompt: "Moo." },
  { kind: "dpo", ...COMMON, columns: { input: "animal", chosen: "sound", rejected: "wrong" }, epochs: 10 },
];
const OVERRIDES = [`runs.concurrency=${SPECS.length}`];

test.skipIf(process.platform === "win32")(
  "after kill -9, grpo, distill and dpo give the metrics, rollouts and weights of an unbroken run",
  async () => {
    const dataDir = scratchFolder();
    const doomed = await serveApart(dataDir, OVERRIDES);
    await doomed.upload("pets", PETS);
    const ids = [];
    for (const together of [SPECS.slice(0, -1), SPECS.slice(-1)]) {
      for (const spec of together) ids.push((await doomed.post("/v1/runs", spec)).body.id);
      await Promise.all(ids.map((id) => doomed.reached(id, SAVE_EVERY + 1)));
    }
    await doomed.kill();

    const idle = await serve({ dataDir, resume: false });
    for (const id of ids) {
      expect((await idle.get(`/v1/runs/${id}`)).status).toBe("running");
      const saved = (await idle.list(id, "checkpoints")).map(({ name }) => name);
      expect(saved).toContain("000004");
      expect(saved).not.toContain("final");
    }
    await idle.close();

    const api = await serve({ dataDir, overrides: OVERRIDES });
    const resumed = await Promise.all(ids.map((id) => api.finished(id)));
    const outcome = async ({ id, status, result, warnings }) => ({
      status,
      warnings,
      result: { ...result, model: result?.model.replace(id, "") },
      metrics: (await api.list(id, "metrics")).map((step) =>
        Object.fromEntries(Object.entries(step).filter(([name]) => !name.startsWith("time/"))),
      ),
      rollouts: await api.list(id, "samples"),
      weights: readFileSync(
        join(dataDir, "artifacts/runs", id, "checkpoints/final/adapter_model.safetensors"),
        "base64",
      ),
    });

    for (const [i, spec] of SPECS.entries()) {
      const { weights, ...expected } = await outcome(await api.run(spec));
      expect(expected.metrics.at(-1).grad_norm, spec.kind).toBeGreaterThan(0);
      expect(expected.rollouts, spec.kind).toHaveLength(5 * spec.epochs * (spec.group_size ?? 0));
      const actual = await outcome(resumed[i]);
      expect
        .soft({ ...actual, weights: actual.weights === weights }, spec.kind)
        .toEqual({ ...expected, weights: true });
    }
  },
);

test("a run that always crashes after saving the same rollouts fails, instead of starting again for ever", async () => {
  let crashes = 0;
  const rebind = interceptAttempts("addSamples", async (write) => {
    await write();
    if (++crashes < 10) throw new TunesmithError("backend_crashed", "Out of memory.");
  });
  const api = await serve({ rebind });
  await api.upload("pets", PETS);
  const run = await api.run({ ...SPECS[0], epochs: 1, test_size: 0 });
  expect([run.error?.code, crashes]).toEqual(["backend_crashed", 3]);
});
