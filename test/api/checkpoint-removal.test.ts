import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Runs } from "../../src/app/runs/runs.ts";
import { TOKENS } from "../../src/app/tokens.ts";
import { project } from "../adapters/cli/run-cli.ts";
import { cancellingAt } from "../support/cancelling.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../support/pets.ts";
import { serve } from "../support/service.ts";
import { tinkerClient } from "../support/tinker-client.ts";

async function start({ rebind, ...options } = {}) {
  let container;
  const api = await serve({
    ...options,
    rebind(bound) {
      container = bound;
      rebind?.(bound);
    },
  });
  await api.upload("pets", PETS_CSV);
  const path = (id, ...rest) => join(api.dataDir, "artifacts/runs", id, ...rest);
  const folders = (id) => readdirSync(path(id, "checkpoints")).sort();
  return {
    ...api,
    container,
    path,
    folders,
    names: async (id) => (await api.list(id, "checkpoints")).map(({ name }) => name),
    withOptimizer: (id) =>
      folders(id).filter((name) => existsSync(path(id, "checkpoints", name, "optimizer.safetensors"))),
    async remove(id, name) {
      const response = await fetch(`${api.url}/v1/runs/${id}/checkpoints/${name}`, { method: "DELETE" });
      return response.ok ? "deleted" : `${response.status} ${(await response.json()).detail}`;
    },
  };
}

test("recovery checkpoints are pruned unless in use, and only the newest keeps its optimizer state", async () => {
  const { rebind, cancelled } = cancellingAt([0, 3, 8]);
  const api = await start({ rebind });
  await api.post("/v1/runs", { ...PETS_SFT, epochs: 4, save_every: 7 });
  await cancelled(api);
  const [used] = await api.names("e001");
  await api.run({ ...PETS_EVAL, model: `e001-${used}`, limit: 1 });
  await api.post("/v1/runs/e001/resume");
  await cancelled(api);
  const unused = (await api.list("e001", "checkpoints")).at(-1);
  expect(unused.recovery).toBe(true);
  expect(await api.remove("e001", unused.name)).toMatch(/^409 .*resumes from it/);
  await api.post("/v1/runs/e001/resume");
  await cancelled(api);
  const newest = (await api.names("e001")).at(-1);
  expect(api.folders("e001")).toEqual([used, "000007", newest]);
  expect(api.withOptimizer("e001")).toEqual([newest]);

  // What a crash in the middle of a save leaves.
  await api.container.get(TOKENS.artifacts).write("runs/e001/checkpoints/000011/optimizer.safetensors", "half");
  await api.post("/v1/runs/e001/resume");
  await api.finished("e001");
  const kept = [used, "000007", "final"];
  expect([await api.names("e001"), api.folders("e001"), api.withOptimizer("e001")]).toEqual([kept, kept, ["final"]]);
  const listed = readFileSync(api.path("e001", "checkpoints.jsonl"), "utf8").trim().split("\n");
  expect(listed.map((line) => JSON.parse(line).name)).toEqual(kept);
  expect((await api.run({ ...PETS_SFT, base_model: "e001-000007", max_steps: 1 })).status).toBe("succeeded");
});

test("a checkpoint is deleted alone, unless something needs it", async () => {
  const cli = project();
  const overrides = ["models.pet.provider=local", "models.pet.model=e001-000003"];
  const api = await start({ dataDir: cli.path("data"), overrides });
  const spec = { ...PETS_SFT, epochs: 2, save_every: 1 };
  await api.run(spec);
  await api.run({ ...PETS_EVAL, model: "e001-000002", limit: 1 });
  await api.run({ ...spec, extends: "e001", epochs: 3 });
  expect(await api.remove("e001", "000002")).toMatch(/^409 Checkpoint e001-000002 is in use: run v001 evaluates it/);
  expect(await api.remove("e001", "000003")).toMatch(/^409 .*models.pet in the config/);
  expect(await api.remove("e001", "final")).toMatch(/^409 .*run e002 extends e001/);
  for (const id of ["e001", "e009"]) expect(await api.remove(id, "000099")).toMatch(/^404/);

  // e002 lists the files of e001-final under this name.
  expect(await api.remove("e002", "000006")).toBe("deleted");
  expect(api.withOptimizer("e001")).toEqual(["final"]);

  const runs = api.container.get(Runs);
  const checked = await runs.check({ ...PETS_EVAL, model: "e001-000001" });
  expect(await cli.json("train", "delete-checkpoint", "e001-000001")).toEqual({ model: "e001-000001", deleted: true });
  await expect(runs.start([checked])).rejects.toThrow("has just been deleted");
  expect((await cli.run("train", "delete-checkpoint", "e001")).stderr).toContain("not a checkpoint's name");

  const failing = vi
    .spyOn(api.container.get(TOKENS.artifacts), "removeFolder")
    .mockRejectedValueOnce(new Error("away"));
  onTestFinished(() => failing.mockRestore());
  expect(await api.remove("e001", "000004")).toBe("deleted");
  expect(api.folders("e001")).toContain("000004");
  expect(await api.remove("e002", "final")).toBe("deleted");
  const kept = ["000002", "000003", "000005", "final"];
  expect([await api.names("e001"), api.folders("e001")]).toEqual([kept, kept]);
});

test("once the best checkpoint is deleted, its name does not pass to another", async () => {
  const api = await start();
  const spec = { ...PETS_SFT, test_size: 6, eval_every: 1, save_best: true };
  await api.run(spec);
  expect(await api.remove("e001", "best")).toBe("deleted");
  expect((await api.names("e001")).length).toBeGreaterThan(0);
  expect((await api.post("/v1/runs", { ...PETS_EVAL, model: "e001-best" })).body.detail).toContain("no model");
});

test("on a Tinker server, a pruned or deleted checkpoint loses both of its paths, and the others keep theirs", async () => {
  const { rebind, cancelled } = cancellingAt([0]);
  const api = await start({ rebind });
  const cluster = tinkerClient(api.url);
  api.container.get(TOKENS.backends).set("cluster", cluster);
  onTestFinished(() => cluster.close());
  await api.post("/v1/runs", { ...PETS_SFT, backend: "cluster", epochs: 3, save_every: 4 });
  await cancelled(api);
  await api.post("/v1/runs/e001/resume");
  await api.finished("e001");
  expect(await api.remove("e001", "000004")).toBe("deleted");
  expect(await api.names("e001")).toEqual(["000008", "final"]);
  const kept = (await api.list("e001", "checkpoints")).flatMap((each) => [each.state_path, each.sampler_path]);
  const { checkpoints } = await api.get("/api/v1/checkpoints");
  expect(checkpoints.map(({ tinker_path }) => tinker_path).sort()).toEqual(kept.sort());
});
