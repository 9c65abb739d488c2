import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backUpTo, restoreFrom } from "../../../src/app/composition/backup.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { cancellingAt } from "../../support/cancelling.ts";
import { PETS_CSV, PETS_DPO, PETS_EVAL, PETS_SFT, PREFERENCES_CSV } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const FULL = { ...PETS_SFT, method: "full", learning_rate: 0.003 };

const folderOf = (api, id, name = "") => join(api.dataDir, "artifacts/runs", id, "checkpoints", name);
const untimed = async (api, id) => (await api.list(id, "metrics")).map(({ "time/total": _, ...rest }) => rest);

async function finalFile(api, id, file) {
  const { sampler_path } = (await api.list(id, "checkpoints")).at(-1);
  return readFileSync(join(api.dataDir, "artifacts", sampler_path, file));
}

test("a full fine-tune is a model that chats, is evaluated, inspected, exported and deleted", async () => {
  const cli = project({ "tunesmith.yaml": "models: { exported: { model: ./out } }" });
  const api = await serve({ configFile: cli.path("tunesmith.yaml") });
  await api.upload("pets", PETS_CSV);
  const run = await api.run({ ...FULL, epochs: 15, save_every: 30 });
  expect(run).toMatchObject({ error: null, spec: { method: "full" } });
  expect(run.spec).not.toHaveProperty("lora_rank");
  expect(readdirSync(folderOf(api, "e001", "000030"))).toEqual(["weights-00001.safetensors", "weights.json"]);

  const score = async (model) => (await api.run({ ...PETS_EVAL, model, scorers: ["exact"] })).result.scores.exact.mean;
  expect([await score("e001-final"), await score("builtin/tiny")]).toEqual([1, 0]);
  const messages = [{ role: "user", content: "cow" }];
  const { body } = await api.post("/v1/chat/completions", { model: "e001-final", messages, temperature: 0 });
  expect(body.choices[0].message.content).toBe("moo");

  const ops = [{ type: "diff", base: "builtin/tiny" }];
  const diff = await api.run({ kind: "analysis", model: "e001-final", limit: 2, ops });
  expect(diff.error).toBeNull();
  expect(JSON.stringify(diff.result)).toContain("weights were not compared");

  const exported = (...args) => cli.json("export", "e001-final", cli.path("out"), ...args, "--server", api.url);
  expect((await exported()).error.message).toContain("has no adapter");
  expect((await exported("--format", "merged", "--dtype", "bfloat16")).files).toContain("model.safetensors");
  expect(await score("exported")).toBe(1);
  expect(readFileSync(cli.path("out/README.md"), "utf8")).toContain("A full fine-tune of `builtin/tiny`");

  await fetch(`${api.url}/v1/runs/e001/checkpoints/000030`, { method: "DELETE" });
  expect(existsSync(folderOf(api, "e001", "000030"))).toBe(false);
});

test.each([
  [FULL, "weights-00001.safetensors"],
  [{ ...PETS_SFT, lora_dropout: 0.2 }, "adapter_model.safetensors"],
])("a cancelled run resumes bit for bit, even from a backup: %#", async (settings, file) => {
  const spec = { ...settings, epochs: 3 };
  const { rebind, cancelled } = cancellingAt([3]);
  const first = await serve({ rebind });
  await first.upload("pets", PETS_CSV);
  await first.post("/v1/runs", spec);
  expect((await cancelled(first)).status).toBe("cancelled");
  expect(await first.list("e001", "checkpoints")).toMatchObject([{ recovery: true }]);

  const [archive, dataDir] = ["backup.tar", "data"].map((name) => join(scratchFolder(), name));
  await backUpTo(archive, loadConfig({ env: {} }), first.dataDir, () => {});
  await restoreFrom(archive, loadConfig({ env: {} }), dataDir, () => {});
  const api = await serve({ dataDir });
  await api.post("/v1/runs/e001/resume");
  expect((await api.finished("e001")).error).toBeNull();
  await api.run(spec);
  expect(await untimed(api, "e001")).toEqual(await untimed(api, "e002"));
  expect((await finalFile(api, "e001", file)).equals(await finalFile(api, "e002", file))).toBe(true);
});

test("dropout changes training, and is written to the adapter's config", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  const [plain, dropped] = [await api.run(PETS_SFT), await api.run({ ...PETS_SFT, lora_dropout: 0.2 })];
  expect(plain.spec).toMatchObject({ method: "lora", lora_dropout: 0 });
  expect(await untimed(api, dropped.id)).not.toEqual(await untimed(api, plain.id));
  expect(JSON.parse(await finalFile(api, "e002", "adapter_config.json")).lora_dropout).toBe(0.2);
});

test("every kind of training goes on from a full checkpoint, which is its reference", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  await api.upload("preferences", PREFERENCES_CSV);
  const [lora, full] = [
    await api.run({ ...PETS_SFT, learning_rate: undefined, max_steps: 1 }),
    await api.run({ ...FULL, learning_rate: undefined, epochs: 2 }),
  ];
  expect(full.spec.learning_rate).toBeCloseTo(lora.spec.learning_rate / 10, 9);

  const dpo = await api.run({ ...PETS_DPO, base_model: "e002-final", learning_rate: 2e-4, epochs: 6, batch_size: 24 });
  expect(dpo).toMatchObject({ error: null, spec: { method: "full" } });
  expect((await api.list(dpo.id, "metrics"))[0].dpo_loss).toBeCloseTo(Math.LN2, 4);
  expect(dpo.result.dpo_loss).toBeLessThan(0.65);

  const onPolicy = { ...FULL, batch_size: 4, group_size: 8, generation: { max_tokens: 2 }, max_steps: 3 };
  const rewards = [{ type: "pattern", pattern: "^[a-z]" }];
  const grpo = await api.run({ ...onPolicy, kind: "grpo", base_model: "e003-final", rewards, kl_penalty_coef: 0.1 });
  const kl = (await api.list(grpo.id, "metrics")).map(({ kl_policy_base }) => Math.abs(kl_policy_base));
  expect(kl[0]).toBeLessThan(1e-4);
  expect(kl[2]).toBeGreaterThan(1e-3);
  const distill = await api.run({ ...onPolicy, kind: "distill", columns: { input: "animal" }, teacher: "e003-final" });
  expect(distill.error).toBeNull();

  for (const [base_model, method] of [
    ["e001-final", "full"],
    ["e002-final", "lora"],
  ]) {
    const { body } = await api.post("/v1/runs", { ...PETS_SFT, base_model, method });
    expect(body.detail).toContain("keeps that method");
  }
});

test("a full run keeps only its best checkpoint beside the last, and can be extended", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  const spec = { ...FULL, test_size: 4, split_by: "row", eval_every: 1, save_best: true, save_every: 4 };
  const run = await api.run({ ...spec, epochs: 2 });
  const kept = (await api.list("e001", "checkpoints")).map(({ step }) => step);
  expect(kept).toEqual([...new Set([run.result.best.step, 4, 6])].sort());
  expect(readdirSync(folderOf(api, "e001"))).toHaveLength(kept.length);
  expect(await api.run({ ...spec, extends: "e001", epochs: 3 })).toMatchObject({ error: null, result: { steps: 9 } });
  expect(readdirSync(folderOf(api, "e001", "final"))).toContain("optimizer");
});

test("what a method cannot do is refused at submission", async () => {
  const cluster = await serve();
  // This much memory fits an adapter on the tiny model, but not all its weights with their optimizer.
  const overrides = [`providers.cluster={type: tinker, base_url: "${cluster.url}"}`, "engine.memory_gb=0.506"];
  const api = await serve({ overrides });
  await api.upload("pets", PETS_CSV);
  const cases = [
    [{ ...FULL, lora_rank: 8 }, "lora_rank: this is for adapters"],
    [{ ...FULL, lora_dropout: 0 }, "lora_dropout: this is for adapters"],
    [{ ...FULL, phases: [{ adapters: ["mlp"] }] }, "phases: this is for adapters"],
    [{ ...FULL, backend: "cluster" }, "trains only adapters"],
    [{ ...PETS_SFT, backend: "cluster", lora_dropout: 0.1 }, "has no dropout"],
    [{ ...PETS_SFT, lora_dropout: 1 }, "lora_dropout"],
    [FULL, "Use method: lora"],
  ];
  for (const [spec, detail] of cases) {
    expect((await api.post("/v1/runs", spec)).body).toMatchObject({
      status: 422,
      detail: expect.stringContaining(detail),
    });
  }
  expect((await api.get("/v1/runs")).data).toEqual([]);
});
