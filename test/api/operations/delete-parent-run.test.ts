import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backUpTo, restoreFrom } from "../../../src/app/composition/backup.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { Datasets } from "../../../src/app/data/datasets/datasets.ts";
import { pinnedRef, rowIds } from "../../../src/domain/data/datasets/dataset.ts";
import { filesWith } from "../../support/deleted-text.ts";
import { childrenOf, PARENT, parentKind } from "../../support/parent-runs.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const EVAL = { ...PETS_EVAL, limit: 2, generation: { max_tokens: 1 }, cache: true };

/** Copies the pets into two datasets of its own, trains e001 on one, and evaluates that on the other as v001. */
const rebind = parentKind(async (run, container) => {
  const datasets = container.get(Datasets);
  const pets = await datasets.get("pets");
  for (const part of ["train", "test"]) {
    const origin = { type: "tune", run: run.id, source: pinnedRef(pets), part };
    await datasets.save({ name: `t001-${part}`, origin, rows: datasets.scan(pets, rowIds(pets)), by: run.attemptId });
  }
  const { result } = await run.runChild({ ...PETS_SFT, dataset: "t001-train", max_steps: 1 }, "train");
  await run.runChild({ ...EVAL, model: result.model, dataset: "t001-test" }, "test");
});

function outline({ type, name, facts, repeated, from }) {
  const label = [type, name.split("@")[0], facts.parent ?? facts.part].filter(Boolean).join(" ");
  return repeated ? [] : [label, ...from.flatMap(outline)];
}

test("a parent's runs and datasets are traced, restored and deleted with it, once nothing else uses them", async () => {
  const first = await serve({ rebind });
  await first.upload("pets", PETS_CSV.replaceAll(/cat|dog|cow|bee/g, "MARKER $&"));
  expect((await first.run(PARENT)).error).toBeNull();

  const [config, file, dataDir] = [loadConfig({ env: {} }), join(scratchFolder(), "b.tar"), scratchFolder()];
  await backUpTo(file, config, first.dataDir, () => {});
  await restoreFrom(file, config, dataDir, () => {});
  const api = await serve({ dataDir });
  for (const path of ["/v1/runs", "/v1/datasets"]) expect(await api.get(path)).toEqual(await first.get(path));
  expect(await childrenOf(api)).toEqual(["e001 succeeded", "v001 succeeded"]);
  expect(outline(await api.get("/v1/lineage?name=e001-final"))).toEqual([
    "model e001-final",
    "run e001 t001",
    "model builtin/tiny",
    "dataset t001-train train",
    "run t001",
    "dataset pets",
  ]);

  async function remove(path: string) {
    const response = await fetch(`${api.url}/v1/${path}`, { method: "DELETE" });
    return response.status === 204 ? "deleted" : `${response.status} ${(await response.json()).detail}`;
  }
  for (const path of [
    "runs/v001",
    "runs/e001/checkpoints/final",
    "datasets/t001-test",
    "datasets/t001-test?all=true",
  ]) {
    expect(await remove(path)).toMatch(/^409 .* is part of run t001\. To delete it, delete t001\.$/);
  }
  expect(await remove("datasets/pets")).toMatch(/^409 .*dataset t001-test@\w+ is derived from it/);

  await api.run({ ...EVAL, model: "e001-final" });
  await api.run({ ...EVAL, dataset: "t001-train" });
  expect(await remove("runs/t001")).toMatch(
    /^409 Run e001, which is part of run t001, is in use: run v002 evaluates it\./,
  );
  expect(await remove("runs/v002")).toBe("deleted");
  expect(await remove("runs/t001")).toMatch(/^409 Dataset t001-train@\w+, which is part .*: run v003 reads it\./);
  expect(await remove("runs/v003")).toBe("deleted");

  // A user's own version under the same name is not the run's to delete.
  await api.upload("t001-test", "animal\nfox\n");
  expect(filesWith("MARKER", dataDir)).not.toBe("");
  for (const path of ["runs/t001", "datasets/pets"]) expect(await remove(path)).toBe("deleted");
  expect((await api.get("/v1/runs")).data).toEqual([]);
  expect((await api.get("/v1/datasets")).data).toMatchObject([{ name: "t001-test", rows: 1 }]);
  expect(readdirSync(join(dataDir, "artifacts/runs"))).toEqual([]);
  expect(filesWith("MARKER", dataDir)).toBe("");
});
