import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Container } from "inversify";
import { expect, test } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { NO_USAGE } from "../../../src/domain/models/calls/usage.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const SFT = { ...PETS_SFT, max_steps: 1 };
const EVAL = { ...PETS_EVAL, limit: 1, generation: { max_tokens: 1 } };

async function open(overrides: string[] = []) {
  let container: Container;
  const api = await serve({ overrides, rebind: (bound) => (container = bound) });
  await api.upload("pets", PETS_CSV);
  async function remove(id: string) {
    const response = await fetch(`${api.url}/v1/runs/${id}`, { method: "DELETE" });
    return `${response.status} ${response.status === 204 ? await response.text() : (await response.json()).detail}`;
  }
  return { ...api, remove, port: (name) => container.get(TOKENS[name]) };
}

test("a run goes with its rows and files once its users have gone, and its id is not given again", async () => {
  const api = await open();
  await api.run(SFT);
  await api.run({ ...SFT, max_steps: 2, extends: "e001" });
  await api.run({ ...SFT, base_model: "e001-final" });
  await api.run({ ...EVAL, model: "e001-final" });
  await api.run({ kind: "eval", model: "e001-final", replies_from: "v001" });
  await api.port("usageStore").add([{ ...NO_USAGE, run_id: "e001", model: "judge" }]);
  await api.port("usageStore").reserve({ id: "a", runId: "e001", amount: 1 }, 1);

  expect(await api.remove("e001")).toMatch(/^409 .*v001 evaluates it; run e003 starts from it; run e002 extends it/);
  expect(await api.remove("v001")).toMatch(/^409 .*run v002 regrades it/);
  // e002 lists e001's checkpoint as its own, but the users of that checkpoint are not its users.
  for (const id of ["e002", "e003", "v002", "v001"]) expect(await api.remove(id)).toBe("204 ");
  const folder = join(api.dataDir, "artifacts/runs/e001");
  expect(existsSync(join(folder, "checkpoints/final"))).toBe(true);

  expect((await project().run("train", "delete", "e001", "--server", api.url)).stdout).toBe("Deleted e001\n");
  expect(existsSync(folder)).toBe(false);
  expect(await api.remove("e001")).toMatch(/^404/);
  expect((await api.get("/v1/usage")).data).toEqual([]);
  expect(await api.port("usageStore").reserve({ id: "b", runId: "e001", amount: 1 }, 1)).toBe("reserved");
  for (const list of ["metrics", "checkpoints"]) {
    expect((await api.port("runStore")[list]("e001", { limit: 1 })).data).toEqual([]);
  }
  expect((await api.run(SFT)).id).toBe("e004");
});

test("a run stays while it is unfinished, or the config, a leaderboard, a dataset or an analysis names it", async () => {
  const api = await open([
    "models.mine.model=e001-final",
    "models.glad={model: builtin/tiny, steering: {direction: a001/glad}}",
  ]);
  const store = api.port("runStore");
  async function stored(idPrefix: string, spec: object) {
    const { id } = await store.create({ idPrefix, spec, models: {}, warnings: [] });
    expect(await api.remove(id)).toMatch(/^409 .*has not finished/);
    expect(await store.remove(id)).toBe(false);
    await store.cancel(id);
  }
  await api.run(SFT);
  await api.run({ ...EVAL, model: "mine" });
  await api.port("leaderboardStore").create({ cells: [{ run: "v001" }] });
  await api.run({
    kind: "pipeline",
    source: { dataset: "pets" },
    steps: [{ type: "filter", where: [{ column: "sound", op: "not_empty" }] }],
    output: "few",
  });
  await stored("a", { kind: "analysis", ops: [] });
  await stored("a", { kind: "analysis", from: "a001", ops: [] });
  await stored("a", { kind: "analysis", ops: [{ type: "ablation", heads: { top: 1, from: "a001/patching" } }] });

  expect(await api.remove("e001")).toMatch(/^409 .*run v001 evaluates it; models\.mine in the config/);
  expect(await api.remove("v001")).toMatch(/^409 .*leaderboard b001/);
  expect(await api.remove("p001")).toMatch(/^409 .*provenance of dataset few@/);
  expect(await api.remove("a001")).toMatch(/^409 .*a003 uses its outputs; run a002 uses its outputs; models\.glad/);
});
