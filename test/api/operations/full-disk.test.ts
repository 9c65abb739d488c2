import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Libsql from "libsql";
import { expect, onTestFinished, test, vi } from "vitest";
import { FolderArtifactStore } from "../../../src/adapters/artifacts/folder-artifact-store.ts";
import { diskTrials, outcomeOf } from "../../support/full-disk.ts";
import { PETS_CSV } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

/** A service whose disk takes `writesLeft` more files or commits, and after that only those that the reserve makes room for. */
async function serveOnFaultyDisk(overrides: string[]) {
  const dataDir = scratchFolder();
  const disk = { writesLeft: Infinity };
  const isFull = () => existsSync(join(dataDir, "reserve")) && disk.writesLeft-- <= 0;

  const { write } = FolderArtifactStore.prototype;
  vi.spyOn(FolderArtifactStore.prototype, "write").mockImplementation(async function (key, content) {
    if (isFull()) throw Object.assign(new Error("no space left on device"), { code: "ENOSPC" });
    return write.call(this, key, content);
  });
  const { prepare } = Libsql.prototype;
  vi.spyOn(Libsql.prototype, "prepare").mockImplementation(function (sql) {
    const statement = prepare.call(this, sql);
    for (const method of ["run", "all"]) {
      const real = statement[method].bind(statement);
      statement[method] = (values) => {
        const commits = this.inTransaction ? sql === "commit" : /^(insert|update|delete)/.test(sql);
        if (!commits || !isFull()) return real(values);
        if (this.inTransaction) this.exec("ROLLBACK");
        throw new Libsql.SqliteError("database or disk is full", "SQLITE_FULL");
      };
    }
    return statement;
  });
  onTestFinished(() => void vi.restoreAllMocks());
  return { ...(await serve({ dataDir, overrides })), disk };
}

const artifactsOf = (api) => (key) => readFileSync(join(api.dataDir, "artifacts", key));

test("wherever the disk fills, a run fails with disk_full, and resumes to the result of an undisturbed one", async () => {
  const { overrides, specs, upload } = await diskTrials({ epochs: 3, rows: 24, replyChars: 10 });
  const calm = await serve({ overrides });
  const api = await serveOnFaultyDisk(overrides);
  for (const each of [calm, api]) await upload(each);

  for (const spec of Object.values(specs)) {
    api.disk.writesLeft = Infinity;
    const { id } = await calm.run(spec);
    // Enough to store the run, and then one write more at each attempt.
    let writes = 1;
    api.disk.writesLeft = writes;
    await api.post("/v1/runs", spec);
    for (let run = await api.finished(id); run.status !== "succeeded"; run = await api.finished(id)) {
      expect(run.error).toEqual({ code: "disk_full", message: expect.stringMatching(/Free some space.*resume/) });
      api.disk.writesLeft = ++writes;
      expect((await api.post(`/v1/runs/${id}/resume`)).status).toBe(200);
    }
    expect(writes).toBeGreaterThan(8);
    expect(await outcomeOf(api, id, artifactsOf(api))).toEqual(await outcomeOf(calm, id, artifactsOf(calm)));
  }
});

test("a full disk refuses what adds, and still reads, changes and deletes", async () => {
  const { overrides, specs, upload } = await diskTrials({ epochs: 1, rows: 3, replyChars: 10 });
  const api = await serveOnFaultyDisk(overrides);
  await upload(api);
  const { id } = await api.run(specs.eval);
  const reserved = statSync(join(api.dataDir, "reserve")).size;

  for (const writes of [0, 1, 2]) {
    api.disk.writesLeft = writes;
    expect(await api.upload("more", PETS_CSV)).toMatchObject({ status: 507, body: { code: "disk_full" } });
  }
  expect((await api.post("/v1/runs", specs.eval)).status).toBe(507);
  expect((await api.get("/v1/datasets")).data.map(({ name }) => name)).toEqual(["topics", "pets"]);
  expect((await api.call("/readyz")).status).toBe(200);
  const noted = await api.call(`/v1/runs/${id}`, { method: "PATCH", body: '{"note": "Too big"}' });
  expect(noted.body.note).toBe("Too big");
  expect((await fetch(`${api.url}/v1/runs/${id}`, { method: "DELETE" })).status).toBe(204);
  expect((await api.get("/v1/runs")).data).toEqual([]);
  expect(statSync(join(api.dataDir, "reserve")).size).toBe(reserved);
});
