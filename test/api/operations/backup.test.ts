import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { FolderArtifactStore } from "../../../src/adapters/artifacts/folder-artifact-store.ts";
import { TarArchive } from "../../../src/adapters/formats/tar-archive.ts";
import { connectLibsql } from "../../../src/adapters/sql/libsql/libsql.ts";
import { MIGRATION_NAMES, migrate } from "../../../src/adapters/sql/migrate.ts";
import { backUpTo, restoreFrom } from "../../../src/app/composition/backup.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { encodePart } from "../../../src/app/operations/backup/archive-format.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { CHECKPOINT_FILES } from "../../../src/domain/runs/checkpoint.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { fillWithEverything, whatIsStored } from "../../support/everything.ts";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const config = loadConfig({ env: {} });
const quietly = () => {};
const newFile = () => join(scratchFolder(), "backup.tar");
const newFolder = () => join(scratchFolder(), "data");

/** A backup of a dataset, a stand-in for a run's files, and a collection. */
async function smallBackup() {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/collections", { name: "notes", embedder: "builtin/hash" });
  const file = newFile();
  await backUpTo(file, config, api.dataDir, quietly);
  return {
    api,
    file: await rewritten(file, (entries) =>
      entries.set(`artifacts/runs/e001/${"é".repeat(99)}`, Buffer.from("weights")),
    ),
  };
}

/** A service with a run that has saved a checkpoint, which takes no engine. */
async function withCheckpoint() {
  let container;
  const api = await serve({ worker: false, rebind: (bound) => (container = bound) });
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", PETS_SFT);
  await container.get(TOKENS.artifacts).write("runs/e001/checkpoints/final/weights", "weights");
  const attempt = await container.get(TOKENS.runStore).claim("e001");
  await attempt.addCheckpoint({ step: 1, sampler_path: "runs/e001/checkpoints/final" });
  return api;
}

/** With checksums that fit. */
async function rewritten(file: string, change: (entries: Map<string, Uint8Array>) => unknown) {
  const backup = await new TarArchive(file).verify(quietly);
  const entries = new Map<string, Uint8Array>();
  for (const name of backup.entries.keys()) entries.set(name, await backup.read(name));
  change(entries);
  const copy = newFile();
  await new TarArchive(copy).write(async (add) => {
    for (const entry of entries) await add(...entry);
  });
  return copy;
}

test("a backup of a running service restores to the same answers, and its unfinished run ends the same", async () => {
  const [from, to] = [project(), project()];
  const api = await serve({ dataDir: from.path("data") });
  await fillWithEverything(api);
  const before = await whatIsStored(api);
  await api.post("/v1/runs", { ...PETS_SFT, epochs: 8, save_every: 2 });
  await api.reached("e002", 4);

  const saved = await from.json("backup", from.path("b.tar"));
  expect(saved).toMatchObject({ format: 1, migrations: MIGRATION_NAMES, collections: ["notes"], warnings: [] });
  expect((await from.run("backup", from.path("b.tar"))).stderr).toContain("replace it with --force");
  expect((await to.run("restore", from.path("b.tar"))).stdout).toMatch(/^Restored 4 runs, 2 dataset versions, 1 coll/);

  const restored = await serve({ dataDir: to.path("data") });
  expect(await whatIsStored(restored)).toEqual(before);
  await Promise.all([api.finished("e002"), restored.finished("e002")]);
  const weights = ({ dataDir }) =>
    readFileSync(join(dataDir, "artifacts/runs/e002/checkpoints/final/adapter_model.safetensors"));
  expect(weights(restored).equals(weights(api))).toBe(true);
  expect((await restored.post("/v1/runs", PETS_SFT)).body.id).toBe("e003");
});

test("a run that is deleted while its files are being copied is left out whole", async () => {
  const api = await withCheckpoint();
  const db = connectLibsql(join(api.dataDir, "tunesmith.db"));
  const backup = await backUpTo(newFile(), config, api.dataDir, ({ stage }) => {
    if (stage === "copying files") void db.deleteFrom("runs").execute();
  });
  await db.destroy();
  expect(backup.rows).toMatchObject({ runs: 0, run_checkpoints: 0, datasets: 1 });
});

test("a checkpoint that is pruned during a backup is in it whole, with no need to start again", async () => {
  let container;
  const api = await serve({ worker: false, rebind: (bound) => (container = bound) });
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", PETS_SFT);
  const [artifacts, store] = [container.get(TOKENS.artifacts), container.get(TOKENS.runStore)];
  const folder = "runs/e001/checkpoints/000001";
  for (const name of CHECKPOINT_FILES) await artifacts.write(`${folder}/${name}`, name);
  await (await store.claim("e001")).addCheckpoint({ step: 1, sampler_path: folder, recovery: true });
  const { list } = FolderArtifactStore.prototype;
  const listing = vi.spyOn(FolderArtifactStore.prototype, "list").mockImplementationOnce(async function* (all) {
    await store.removeCheckpoint("e001", 1);
    await artifacts.removeFolder(folder);
    yield* list.call(this, all);
  });
  onTestFinished(() => listing.mockRestore());
  expect(await backUpTo(newFile(), config, api.dataDir, quietly)).toMatchObject({ files: 3, warnings: [] });
});

test("a backup starts again if a checkpoint of full fine-tuning is pruned between its parts", async () => {
  let container;
  const api = await serve({ worker: false, rebind: (bound) => (container = bound) });
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", PETS_SFT);
  const [artifacts, store] = [container.get(TOKENS.artifacts), container.get(TOKENS.runStore)];
  const folder = "runs/e001/checkpoints/000001";
  for (const name of ["weights.json", "weights-00001.safetensors"]) await artifacts.write(`${folder}/${name}`, name);
  await (await store.claim("e001")).addCheckpoint({ step: 1, sampler_path: folder, recovery: true });
  const listing = vi.spyOn(FolderArtifactStore.prototype, "list").mockImplementationOnce(async function* () {
    yield { key: `${folder}/weights-00001.safetensors`, bytes: 1 };
    await store.removeCheckpoint("e001", 1);
    await artifacts.removeFolder(folder);
  });
  onTestFinished(() => listing.mockRestore());
  const backup = await backUpTo(newFile(), config, api.dataDir, quietly);
  expect(backup).toMatchObject({ files: 0, warnings: [] });
});

test("a run made during a backup leaves no files for the next run with its id", async () => {
  const api = await serve();
  const analysis = (target) => ({
    kind: "analysis",
    model: "builtin/tiny",
    prompts: [{ text: "1", target }],
    ops: ["loss"],
  });
  const [file, dataDir] = [newFile(), newFolder()];
  let missed;
  const { list } = FolderArtifactStore.prototype;
  const listing = vi.spyOn(FolderArtifactStore.prototype, "list").mockImplementationOnce(async function* (folder) {
    missed = await api.run(analysis("2"));
    yield* list.call(this, folder);
  });
  onTestFinished(() => listing.mockRestore());
  await backUpTo(file, config, api.dataDir, quietly);
  await restoreFrom(file, config, dataDir, quietly);

  const next = await (await serve({ dataDir })).run(analysis("x"));
  expect(next.id).toBe(missed.id);
  expect(next.result).toEqual((await api.run(analysis("x"))).result);
});

test("a server's key stays out of a backup, even if the artifacts' folder holds its data folder", async () => {
  const path = scratchFolder();
  const api = await serve({
    dataDir: join(path, "node"),
    overrides: ["artifacts.type=folder", `artifacts.path=${path}`],
  });
  const file = newFile();
  await backUpTo(file, { ...config, artifacts: { type: "folder", path } }, api.dataDir, quietly);
  expect(readFileSync(file).includes(api.key)).toBe(false);
});

test("a backup says so if the config leads it to the wrong artifacts, and leaves no file if it is stopped", async () => {
  const api = await withCheckpoint();
  const elsewhere = { ...config, artifacts: { type: "folder", path: scratchFolder() } } as const;
  expect((await backUpTo(newFile(), elsewhere, api.dataDir, quietly)).warnings[0]).toContain("1 of 1 checkpoints");

  const folder = scratchFolder();
  const stopped = backUpTo(join(folder, "b.tar"), config, api.dataDir, ({ stage }) => {
    if (stage === "copying files") throw new Error("Ctrl-C");
  });
  await expect(stopped).rejects.toThrow("Ctrl-C");
  await expect(backUpTo(join(folder, "b.tar"), config, newFolder(), quietly)).rejects.toThrow("no database");
  expect(readdirSync(folder)).toEqual([]);
});

test("a backup of the first schema goes through the migrations since", async () => {
  const [old, dataDir, file] = [scratchFolder(), newFolder(), newFile()];
  const db = connectLibsql(join(old, "tunesmith.db"));
  await migrate(db, MIGRATION_NAMES[0]);
  const json = { spec: '{"kind":"sft"}', models: "{}", progress: "{}", warnings: "[]" };
  const run = { id: "e001", position: 1, kind: "sft", status: "failed", attempt: 1, crashes: 0, created_at: "2026" };
  await db
    .insertInto("runs")
    .values({ ...run, ...json })
    .execute();
  await db.destroy();

  expect((await backUpTo(file, config, old, quietly)).migrations).toEqual([MIGRATION_NAMES[0]]);
  await restoreFrom(file, config, dataDir, quietly);
  expect((await (await serve({ dataDir })).get("/v1/runs")).data).toMatchObject([{ id: "e001", archived: false }]);
});

describe("a restore refuses", () => {
  test("a backup that is cut short, damaged, newer or leads outside, before it makes anything", async () => {
    const { file } = await smallBackup();
    const dataDir = newFolder();
    const refusal = (path) =>
      restoreFrom(path, config, dataDir, quietly).then(String, (e) => `${e.code}: ${e.message}`);
    const bytes = readFileSync(file);
    const broken = newFile();
    // The last two blocks only mark the end.
    for (let length = 0; length < bytes.length - 1024; length += 256) {
      writeFileSync(broken, bytes.subarray(0, length));
      expect(await refusal(broken)).toMatch(/^invalid_data: This is not a whole/);
    }
    for (const text of ["weights", "manifest.json", "created_at", "SHA256SUMS", "  tables/"]) {
      const flipped = Buffer.from(bytes);
      flipped[bytes.indexOf(text)] ^= 1;
      writeFileSync(broken, flipped);
      expect(await refusal(broken)).toMatch(/^invalid_data: This is not a whole/);
    }
    for (const name of ["../x", "artifacts/../../x", "/etc/x", "artifacts/a\\..\\x", "tunesmith.db"]) {
      expect(await refusal(await rewritten(file, (all) => all.set(name, bytes)))).toMatch(/^invalid_data/);
    }
    for (const change of [{ format: 2 }, { migrations: [...MIGRATION_NAMES, "999-later"] }]) {
      const newer = await rewritten(file, (all) => {
        all.set("manifest.json", Buffer.from(JSON.stringify({ ...JSON.parse(all.get("manifest.json")), ...change })));
      });
      expect(await refusal(newer)).toContain("A newer tunesmith");
    }
    expect(await refusal(newFile())).toMatch(/^invalid_request: Cannot read/);
    expect(existsSync(dataDir)).toBe(false);

    const orphan = encodePart({ table: "run_metrics", rows: [{ run_id: "e009", position: 0, body: "{}" }] });
    const unfit = await rewritten(file, (all) => all.set("tables/9.json.gz", orphan));
    expect(await refusal(unfit)).toContain("do not fit the table run_metrics");
    expect(existsSync(join(dataDir, "artifacts"))).toBe(false);
  });

  test("a folder that is in use or holds data, and takes one that was only opened", async () => {
    const { api, file } = await smallBackup();
    await expect(restoreFrom(file, config, api.dataDir, quietly)).rejects.toThrow("held by another tunesmith");
    await api.close();
    await expect(restoreFrom(file, config, api.dataDir, quietly)).rejects.toThrow("holds data");

    const unused = await serve();
    await unused.close();
    await restoreFrom(file, config, unused.dataDir, quietly);
    expect((await (await serve({ dataDir: unused.dataDir })).get("/v1/datasets/pets")).rows).toBe(24);
  });
});

test("nothing starts on a restore that was stopped part of the way, and running it again finishes it", async () => {
  const { file } = await smallBackup();
  const dataDir = newFolder();
  for (const last of ["copying files", "copying rows"]) {
    const stopped = restoreFrom(file, config, dataDir, ({ stage }) => {
      if (stage === last) throw new Error("stopped");
    });
    await expect(stopped).rejects.toThrow("stopped");
    await expect(serve({ dataDir })).rejects.toThrow("has not finished");
    await expect(backUpTo(newFile(), config, dataDir, quietly)).rejects.toThrow("has not finished");
  }
  const another = await rewritten(file, (all) => all.delete([...all.keys()].at(-1)));
  await expect(restoreFrom(another, config, dataDir, quietly)).rejects.toThrow("overwrites nothing");
  await restoreFrom(file, config, dataDir, quietly);
  expect((await (await serve({ dataDir })).get("/v1/datasets/pets")).rows).toBe(24);
});
