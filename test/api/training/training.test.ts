import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collect } from "../../../src/domain/page.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

test("a CSV becomes a better model, with a score to prove it", async () => {
  const api = await serve();
  const { body: pets } = await api.upload("pets", PETS_CSV);
  const before = await api.run(PETS_EVAL);
  const trained = await api.run({ ...PETS_SFT, epochs: 30, test_size: 4, split_by: "row", save_every: 40 });
  const after = await api.run({ ...PETS_EVAL, model: "e001-final", scorers: ["exact", { type: "contains" }] });

  expect(trained).toMatchObject({ id: "e001", error: null, result: { model: "e001-final", steps: 90 } });
  expect(trained.spec).toMatchObject({ dataset: `pets@${pets.version}`, backend: "local", lora_rank: 16 });
  expect(before.result.scores.exact.mean).toBe(0);
  expect(after.result.scores.exact).toMatchObject({ mean: 1, n: 24 });
  expect(after.result.counts).toEqual({ scored: 24, unscored: 0, failed: 0, truncated: 0 });
  expect((await api.list(after.id, "samples"))[1]).toMatchObject({ row_id: 1, target: "woof", output: "woof" });

  const metrics = await api.list("e001", "metrics");
  expect(metrics.filter((m) => "test/nll" in m).map((m) => m.step)).toEqual([0, 10, 20, 30, 40, 50, 60, 70, 80]);
  expect(trained.result.test_nll).toBeLessThan(metrics[0]["test/nll"] / 10);
  const checkpoints = await api.list("e001", "checkpoints");
  expect(checkpoints.map((c) => [c.model, c.epoch, c.batch])).toEqual([
    ["e001-000040", 13, 1],
    ["e001-000080", 26, 2],
    ["e001-final", 30, 0],
  ]);
  const exported = (file) =>
    readFileSync(join(api.dataDir, "artifacts/runs/e001", file), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  expect(exported("metrics.jsonl")).toEqual(metrics);
  expect(exported("checkpoints.jsonl")).toEqual(checkpoints);

  const events = await collect(api.events("e001", { "last-event-id": "87" }));
  expect(events.map(({ data }) => data.step ?? data.status)).toEqual([88, 89, "succeeded"]);
  expect((await api.post("/v1/runs/e001/cancel")).status).toBe(409);
  expect((await api.post("/v1/runs/e001/resume")).status).toBe(409);
});

test("a bad spec is refused with its reason, and makes no run", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  await api.upload("holes", "animal,sound\ncat,meow\ndog,\n,moo\n");
  const cases = [
    [{ ...PETS_SFT, epoch: 2 }, "invalid_spec", 'Did you mean "epochs"?'],
    [{ ...PETS_SFT, kind: "stf" }, "invalid_spec", 'Did you mean "sft"?'],
    [{ ...PETS_SFT, batch_size: 0 }, "invalid_spec", "batch_size"],
    [{ ...PETS_SFT, backend: "cluster" }, "invalid_spec", "no provider"],
    [{ ...PETS_SFT, base_model: "/some/folder" }, "unknown_model", "in the config"],
    [{ ...PETS_SFT, dataset: "pet" }, "unknown_dataset", 'Did you mean "pets"?'],
    [{ ...PETS_SFT, dataset: "holes" }, "invalid_data", "2 rows cannot be used. Line 3"],
    [{ ...PETS_SFT, max_length: 2 }, "invalid_spec", "nothing to learn"],
    [{ ...PETS_SFT, test_size: 24 }, "invalid_spec", "none to train on"],
    [{ ...PETS_SFT, batch_size: 25, drop_last: true }, "invalid_spec", "do not fill one batch"],
    [{ ...PETS_EVAL, model: "e009-final" }, "unknown_model", "no run e009"],
    [{ ...PETS_EVAL, scorers: ["exakt"] }, "invalid_spec", 'Did you mean "exact"?'],
    [{ ...PETS_EVAL, generation: { max_token: 1 } }, "invalid_spec", "generation.max_token: unknown key"],
    [{ ...PETS_EVAL, columns: { input: "animal" } }, "invalid_spec", "no row has a target"],
  ] as const;
  for (const [spec, code, detail] of cases) {
    expect((await api.post("/v1/runs", spec)).body).toMatchObject({
      status: 422,
      code,
      detail: expect.stringContaining(detail),
    });
  }
  expect((await api.get("/v1/runs")).data).toEqual([]);
});

test("a row too long to use is named, and the others go ahead", async () => {
  const api = await serve({ overrides: ["models.mine.model=builtin/tiny"] });
  await api.upload("pets", `animal,sound\ncat,meow\n${"long ".repeat(8000)},moo\n${"cat,meow\n".repeat(18)}`);
  const trained = await api.run({ ...PETS_SFT, base_model: "mine", max_length: 64, batch_size: 20 });
  expect(trained.warnings).toEqual([expect.stringContaining("Skipping 1 row (line 3)")]);
  expect(await api.list(trained.id, "metrics")).toMatchObject([{ num_sequences: 19 }]);
  const { result } = await api.run({ ...PETS_EVAL, model: "e001-final" });
  expect(result).toMatchObject({ counts: { scored: 19, failed: 1 }, scores: { exact: { n: 19 } } });
});

test("one Idempotency-Key makes one run", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  const submit = (spec) => api.post("/v1/runs", spec, { "idempotency-key": "once" });
  const answers = [...(await Promise.all([submit(PETS_SFT), submit(PETS_SFT)])), await submit(PETS_SFT)];
  expect(answers.map(({ body }) => body.id)).toEqual(["e001", "e001", "e001"]);
  expect((await submit({ ...PETS_SFT, seed: 1 })).status).toBe(409);
});

test("a run that diverges fails, and leaves no model", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  const run = await api.run({ ...PETS_SFT, learning_rate: 1e30 });
  expect(run).toMatchObject({ status: "failed", error: { code: "diverged" } });
  expect(await api.list(run.id, "checkpoints")).toEqual([]);
});
