import type { Container } from "inversify";
import { expect, test } from "vitest";
import { Datasets } from "../../../src/app/data/datasets/datasets.ts";
import { Runs } from "../../../src/app/runs/runs.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { collect } from "../../../src/domain/page.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const EVAL = { ...PETS_EVAL, limit: 1, generation: { max_tokens: 1 } };
const COPY = { kind: "pipeline", steps: [{ type: "filter", where: [{ column: "sound", op: "not_empty" }] }] };

async function open(options = {}) {
  let container: Container;
  const api = await serve({ ...options, rebind: (bound) => (container = bound) });
  await api.upload("pets", PETS_CSV);
  async function remove(path: string) {
    const response = await fetch(`${api.url}/v1/${path}`, { method: "DELETE" });
    return `${response.status}${response.status === 204 ? "" : ` ${(await response.json()).detail}`}`;
  }
  const cli = (...args) => project().run(...args, "--server", api.url);
  return { ...api, remove, cli, container };
}

test("one version goes, or all when that is asked for, and the rows can be added again", async () => {
  const api = await open();
  const first = await api.get("/v1/datasets/pets");
  const second = (await api.upload("pets", "animal,sound\nowl,hoot\n")).body;
  expect(await api.remove("datasets/pets")).toMatch(/^409 .*has 2 versions/);
  expect(await api.remove(`datasets/pets@${first.version}?all=true`)).toMatch(/^4\d\d Ask for one version or/);
  expect(await api.remove(`datasets/pets@${second.version}`)).toBe("204");
  expect(await api.remove(`datasets/pets@${second.version}`)).toMatch(/^404/);
  expect(await api.get("/v1/datasets/pets")).toEqual(first);

  await api.post("/v1/datasets/derive", {
    name: "pets",
    sources: [{ dataset: "pets" }],
    steps: [{ type: "take", count: 2 }],
  });
  expect(await api.remove(`datasets/pets@${first.version}`)).toMatch(/^409 .*pets@\w+ is derived from it/);
  expect((await api.cli("data", "delete", "pets", "--all")).stdout).toBe("Deleted every version of pets\n");
  expect((await api.get("/v1/datasets")).data).toEqual([]);
  await api.upload("pets", PETS_CSV);
  expect((await api.get("/v1/datasets/pets/rows")).data).toHaveLength(24);
});

test("a dataset stays while a run takes examples from it, or is to evaluate its checkpoints on it", async () => {
  const api = await open({ worker: false });
  for (const name of ["shots", "held", "pet"]) await api.upload(name, PETS_CSV);
  const solvers = [{ type: "few_shot", dataset: "shots" }, "generate"];
  const evals = [{ name: "held", dataset: "held", columns: EVAL.columns, solvers }];
  expect((await api.post("/v1/runs", { ...PETS_SFT, evals })).body.id).toBe("e001");
  for (const name of ["pets", "shots", "held"]) {
    expect(await api.remove(`datasets/${name}`)).toMatch(/^409 .*in use: run e001 reads it\./);
  }
  expect(await api.remove("datasets/pet")).toBe("204");
});

test("pipelines that give each other's rows back, and leaderboards, can all be deleted, newest first", async () => {
  const api = await open();
  await api.run({ ...COPY, source: { dataset: "pets" }, output: "copy" });
  await api.run({ ...COPY, source: { dataset: "copy" }, output: "copy" });
  const { kind, model, ...task } = EVAL;
  await api.post("/v1/leaderboards", { models: [model], evals: [{ name: "pets", ...task }] });
  await api.post("/v1/runs/v001/cancel");

  expect(await api.remove("runs/v001")).toMatch(/^409 .*leaderboard b001/);
  expect((await api.cli("leaderboard", "delete", "b001")).code).toBe(0);
  expect(await api.remove("leaderboards/b001")).toMatch(/^404/);
  expect(await api.remove("datasets/copy")).toMatch(/^409 .*run p002 reads it/);
  for (const path of ["runs/v001", "runs/p002", "datasets/copy"]) expect(await api.remove(path)).toBe("204");
  expect((await api.call("/v1/pipelines/status")).status).toBe(200);
  for (const path of ["runs/p001", "datasets/pets"]) expect(await api.remove(path)).toBe("204");
});

test("a run that was checked before its dataset or its model went is refused, and a loaded model is gone", async () => {
  const api = await open();
  await api.upload("other", PETS_CSV);
  await api.run({ ...PETS_SFT, max_steps: 1 });
  const chat = { model: "e001-final", messages: [{ role: "user", content: "cat" }], max_tokens: 1 };
  expect((await api.post("/v1/chat/completions", chat)).status).toBe(200);
  const runs = api.container.get(Runs);
  const onModel = await runs.check({ ...EVAL, model: "e001-final" });
  const onData = await runs.check({ ...EVAL, dataset: "other" });

  for (const path of ["runs/e001", "datasets/other"]) expect(await api.remove(path)).toBe("204");
  await expect(runs.start([onModel])).rejects.toThrow("needs run e001, which has just been deleted");
  await expect(runs.start([onData])).rejects.toThrow(/needs dataset other@\w+, which has just been deleted/);
  expect((await api.get("/v1/runs")).data).toEqual([]);
  expect((await api.post("/v1/chat/completions", chat)).status).toBe(404);
});

test("a reader whose dataset goes is told so, and does not take it for the end", async () => {
  const api = await open();
  const datasets = api.container.get(Datasets);
  const pets = await datasets.get("pets");
  await api.remove("datasets/pets");
  await expect(collect(datasets.scan(pets, [0, 1]))).rejects.toThrow("deleted while it was being read");
  await expect(datasets.rows(pets, { limit: 5, cursor: "4" })).rejects.toThrow("deleted while it was being read");
});

test("the reply cache is cleared, but not under a pipeline", async () => {
  const api = await open({ worker: false });
  const cache = api.container.get(TOKENS.replyCache);
  await api.post("/v1/runs", { ...COPY, source: { dataset: "pets" }, output: "copy" });
  await cache.put([{ key: "a", reply: { text: "meow" }, run: "p001" }]);
  expect((await api.cli("cache", "clear")).stderr).toContain("run p001 keeps its progress there");
  await api.post("/v1/runs/p001/cancel");
  expect((await api.cli("cache", "clear")).stdout).toBe("Deleted 1 cached reply\n");
  expect(await cache.get("a")).toBeUndefined();
});
