import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Libsql from "libsql";
import { describe, expect, test } from "vitest";
import { diskTrials, outcomeOf } from "../support/full-disk.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";
import { canMount, smallDisk } from "./support/small-disk.ts";

const MB = 2 ** 20;
const FULL = { status: 507, body: { code: "disk_full" } };

const rowsOf = (megabytes) => `text\n${`${"x".repeat(1023)}\n`.repeat(megabytes * 1024)}`;
const remove = async (api, path) => (await fetch(api.url + path, { method: "DELETE" })).status;

/** On a copy, since SQLite would resolve the way into the namespace to the folder under the mount. */
function expectSoundDatabase(disk) {
  const copy = scratchFolder();
  cpSync(disk.path("data"), copy, { recursive: true, filter: (path) => /data$|\.db(-wal)?$/.test(path) });
  const db = new Libsql(join(copy, "tunesmith.db"));
  expect(db.pragma("integrity_check")).toEqual([{ integrity_check: "ok" }]);
  expect(db.pragma("foreign_key_check")).toEqual([]);
  expect(db.prepare("select * from dataset_drafts").all()).toEqual([]);
  db.close();
}

describe.skipIf(!canMount)("on a real full disk (needs Linux, and user namespaces for `unshare`)", () => {
  test("runs fail clearly at many moments, and resume to the results of undisturbed ones", async () => {
    const { overrides, specs, upload } = await diskTrials({ epochs: 20, rows: 400, replyChars: 4000 });
    const disk = await smallDisk(128);
    const [calm, api] = await Promise.all([serve({ overrides }), disk.serve(overrides)]);
    for (const each of [calm, api]) await upload(each);

    for (const spec of Object.values(specs)) {
      const { id } = await calm.run(spec);
      await api.post("/v1/runs", spec);
      const moments = [];
      for (let leaving = 0; ; leaving += 9 * 4096) {
        disk.fill(leaving);
        const run = await api.finished(id);
        if (run.status === "succeeded") break;
        expect(run.error).toEqual({ code: "disk_full", message: expect.stringMatching(/Free some space.*resume/) });
        moments.push(run.progress.done);
        disk.free();
        expect((await api.post(`/v1/runs/${id}/resume`)).status).toBe(200);
      }
      disk.free();
      console.log(`${spec.kind} failed ${moments.length} times, having done: ${moments.join(" ")}`);
      expect(new Set(moments).size).toBeGreaterThan(5);
      expect(await outcomeOf(api, id, (key) => readFileSync(disk.path("data/artifacts", key)))).toEqual(
        await outcomeOf(calm, id, (key) => readFileSync(join(calm.dataDir, "artifacts", key))),
      );
    }
    for (const { model } of await api.list("e001", "checkpoints")) {
      const chat = { model, messages: [{ role: "user", content: "cat" }], max_tokens: 2 };
      expect((await api.post("/v1/chat/completions", chat)).status).toBe(200);
    }
    await api.stop("SIGKILL");
    expectSoundDatabase(disk);
  });

  test("an upload that fills the disk answers 507, and gives its space back", async () => {
    const disk = await smallDisk(64);
    const api = await disk.serve([]);
    const before = disk.freeBytes();
    expect(await api.upload("huge", rowsOf(80))).toMatchObject(FULL);
    expect(disk.freeBytes()).toBeGreaterThan(before - MB);
    expect((await api.upload("fits", rowsOf(20))).status).toBe(201);
    await api.stop("SIGKILL");
    expectSoundDatabase(disk);
  });

  test.each(["SIGTERM", "SIGKILL"])("after %s the service starts on a full disk, reads and deletes", async (signal) => {
    const { overrides, specs, upload } = await diskTrials({ epochs: 4, rows: 1000, replyChars: 20_000 });
    const disk = await smallDisk(128);
    const first = await disk.serve(overrides);
    await upload(first);
    await first.upload("large", rowsOf(20));
    const finished = [await first.run(specs.sft), await first.run({ ...specs.eval, cache: false })];
    const { id } = (await first.post("/v1/runs", { ...specs.sft, epochs: 1000 })).body;
    await first.reached(id, 4);
    await first.stop(signal);
    disk.fill();

    const api = await disk.serve(overrides);
    expect((await api.finished(id)).error.code).toBe("disk_full");
    // Requests, so that the log fills its last block and fails.
    disk.fill();
    for (let i = 0; i < 100; i++) expect((await api.get("/v1/datasets/large/rows?limit=1")).data).toHaveLength(1);
    expect(await api.upload("more", rowsOf(6))).toMatchObject(FULL);
    const deletions = [
      [`/v1/runs/${finished[0].id}`, MB / 2],
      [`/v1/runs/${finished[1].id}`, 18 * MB],
      ["/v1/datasets/large", 18 * MB],
    ];
    for (const [path, freed] of deletions) {
      disk.fill();
      expect(await remove(api, path), path).toBe(204);
      expect(disk.freeBytes(), path).toBeGreaterThan(freed);
    }
    expect((await api.upload("more", rowsOf(6))).status).toBe(201);
    expect(readFileSync(disk.path("log"), "utf8").slice(-2000)).toContain("name=more");
    disk.fill();
    await api.stop("SIGTERM");
    expectSoundDatabase(disk);
  });
});
