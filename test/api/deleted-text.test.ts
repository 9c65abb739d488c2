import { rmSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { connectLibsql } from "../../src/adapters/sql/libsql/libsql.ts";
import { migrate } from "../../src/adapters/sql/migrate.ts";
import { SqlRunStore } from "../../src/adapters/sql/runs/sql-run-store.ts";
import { loadConfig } from "../../src/app/config/load-config.ts";
import { SourceDocuments } from "../../src/app/data/pipelines/source-documents.ts";
import { TOKENS } from "../../src/app/tokens.ts";
import { filesWith, MARKED_EVAL, MARKED_PIPELINE, markedRuns, textOfBackup } from "../support/deleted-text.ts";
import { PETS_CSV } from "../support/pets.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";

test("deleted text is in no file of the data folder, and in no new backup", async () => {
  const { api, deleteAll } = await markedRuns();
  const backup = () => textOfBackup(loadConfig({ env: {} }), api.dataDir);
  expect(filesWith("MARKER", api.dataDir)).toMatch(/documents/);
  expect(await backup()).toContain("MARKER in a reply");
  await deleteAll();
  expect(filesWith("MARKER", api.dataDir)).toBe("");
  expect(await backup()).not.toContain("MARKER");
});

test("replies and documents stay for as long as another run has used them", async () => {
  const { api, provider, remove } = await markedRuns();
  const asked = provider.requests.length;
  await api.run(MARKED_EVAL);
  await api.run({ ...MARKED_PIPELINE, output: "again" });
  await remove("runs/v001", "datasets/summaries", "runs/p001");
  expect(filesWith("MARKER in a document", api.dataDir)).toMatch(/documents/);
  for (const spec of [MARKED_EVAL, MARKED_PIPELINE]) expect((await api.run(spec)).status).toBe("succeeded");
  expect(provider.requests).toHaveLength(asked);
});

test("a pipeline whose copy of a document was removed reads the project's, if that is unchanged", async () => {
  const { api, container } = await markedRuns();
  const [[path, hash]] = Object.entries((await api.get("/v1/runs/p001")).spec.inputs.documents);
  rmSync(join(api.dataDir, "artifacts/documents"), { recursive: true });
  const documents = container.get(SourceDocuments);
  expect(await documents.readCopy(path, hash)).toBe("MARKER in a document");
  await expect(documents.readCopy(path, "0".repeat(12))).rejects.toThrow("notes.md has changed");
});

test("the cache is trimmed to calls.cache_mb after a run", async () => {
  const { container } = await markedRuns(["calls.cache_mb=0"]);
  // It waits for the jobs, which end after their runs do.
  await container.get(TOKENS.queue).drain();
  expect(await container.get(TOKENS.replyCache).clear()).toBe(0);
});

test("the first deletion removes what version 0.1.0 left, but not the replies of a pipeline that is kept", async () => {
  const dataDir = scratchFolder();
  const old = connectLibsql(join(dataDir, "tunesmith.db"));
  await sql`PRAGMA secure_delete = OFF`.execute(old);
  await sql`PRAGMA user_version = 0`.execute(old);
  await migrate(old, "009-draft-heartbeats");
  await new SqlRunStore(old).create({ idPrefix: "p", spec: { kind: "pipeline" }, models: {}, warnings: [] });
  const replies = {
    eval: { text: "MARKER" },
    cleared: { text: "MARKER" },
    "pipeline/deleted/0": { text: "MARKER", run: "p000" },
    "pipeline/kept/0": { text: "paid for", run: "p001" },
  };
  const rows = Object.entries(replies).map(([key, reply]) => ({ key, body: JSON.stringify(reply) }));
  await old.insertInto("cached_replies").values(rows).execute();
  await old.deleteFrom("cached_replies").where("key", "=", "cleared").execute();
  await old.destroy();

  const api = await serve({ dataDir, resume: false });
  await api.upload("pets", PETS_CSV);
  expect(filesWith("MARKER", dataDir)).toMatch(/tunesmith.db/);
  await fetch(`${api.url}/v1/datasets/pets`, { method: "DELETE" });
  expect(filesWith("MARKER", dataDir)).toBe("");
  expect(filesWith("paid for", dataDir)).toMatch(/tunesmith.db/);
});
