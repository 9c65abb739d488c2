import { join } from "node:path";
import { sql } from "kysely";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openPostgres } from "../../src/adapters/sql/postgres/postgres.ts";
import { backUpTo, restoreFrom } from "../../src/app/composition/backup.ts";
import { probesFor } from "../../src/app/composition/doctor.ts";
import { loadConfig } from "../../src/app/config/load-config.ts";
import { diagnose } from "../../src/app/operations/doctor/doctor.ts";
import { deletionStoreContract } from "../contract/deletion-store.ts";
import { markedRuns, textOfBackup } from "../support/deleted-text.ts";
import { fillWithEverything, whatIsStored } from "../support/everything.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../support/pets.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";
import { query } from "./support/postgres-server.ts";
import { freshBucket, freshDatabase, POOL_OPTIONS } from "./support/servers.ts";

const quietly = () => {};
/** Restoring into Chroma is a reference test. */
const WITHOUT_CHROMA = { collections: false };

/** A new database and a new bucket, for the services that this test starts. */
async function team() {
  const [url, { endpoint, bucket, accessKey, secretKey }] = [await freshDatabase(), await freshBucket()];
  const env = { DATABASE_URL: url, AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const overrides = ["database.type=postgres", `artifacts=${JSON.stringify({ type: "s3", endpoint, bucket })}`];
  return { url, env, overrides, config: loadConfig({ env, overrides }) };
}

describe("the deletion store on PostgreSQL", () =>
  deletionStoreContract(async () => {
    const db = await openPostgres(await freshDatabase(), POOL_OPTIONS);
    onTestFinished(() => db.destroy());
    return db;
  }));

test("a laptop moves to a team in mid-run, and back", async () => {
  const laptop = loadConfig({ env: {} });
  const [out, back, node, home] = [
    join(scratchFolder(), "1.tar"),
    join(scratchFolder(), "2.tar"),
    scratchFolder(),
    scratchFolder(),
  ];
  const first = await serve();
  await fillWithEverything(first, WITHOUT_CHROMA);
  const stored = await whatIsStored(first, WITHOUT_CHROMA);
  await first.post("/v1/runs", { ...PETS_SFT, epochs: 20, save_every: 4 });
  await first.reached("e002", 4);
  await backUpTo(out, laptop, first.dataDir, quietly);
  await first.close();

  const { url, overrides, config } = await team();
  await query(url, "create table theirs (id integer)");
  await restoreFrom(out, config, node, quietly);
  const second = await serve({ dataDir: node, overrides });
  expect(await whatIsStored(second, WITHOUT_CHROMA)).toEqual(stored);
  await expect(restoreFrom(out, config, scratchFolder(), quietly)).rejects.toThrow("in use");
  expect((await second.finished("e002")).status).toBe("succeeded");
  expect((await backUpTo(back, config, node, quietly)).warnings).toEqual([]);

  await restoreFrom(back, laptop, home, quietly);
  const third = await serve({ dataDir: home });
  expect(await whatIsStored(third, WITHOUT_CHROMA)).toEqual(stored);
  expect(await third.list("e002", "metrics")).toHaveLength(60);
});

test("collections with nowhere to go are refused before anything is restored", async () => {
  const file = join(scratchFolder(), "backup.tar");
  const laptop = await serve();
  await laptop.post("/v1/collections", { name: "notes", embedder: "builtin/hash" });
  await backUpTo(file, loadConfig({ env: {} }), laptop.dataDir, quietly);

  const { overrides, config } = await team();
  await expect(restoreFrom(file, config, scratchFolder(), quietly)).rejects.toThrow("type: chroma");
  // A restore that had begun would keep any service from starting.
  expect((await (await serve({ overrides, worker: false })).call("/v1/runs")).body.data).toEqual([]);
});

test("of a deletion on one node and a submission on another, exactly one wins", async () => {
  const { overrides } = await team();
  const [one, other] = [await serve({ overrides, worker: false }), await serve({ overrides, worker: false })];
  for (let round = 0; round < 15; round++) {
    const dataset = `pets${round}`;
    await one.upload(dataset, PETS_CSV);
    const submitting = other.post("/v1/runs", { ...PETS_EVAL, dataset });
    // A later start each round, so that the deletion meets the submission at different points.
    for (let trip = 0; trip < round; trip++) await one.get("/v1/datasets");
    const deletion = await fetch(`${one.url}/v1/datasets/${dataset}`, { method: "DELETE" });
    expect(`${deletion.status} ${(await submitting).status}`).toMatch(/^(204 (409|422)|409 202)$/);
  }
});

test("the doctor finds the servers, makes no table, and says what is wrong without the secrets", async () => {
  const { url, env, overrides } = await team();
  const dataDir = scratchFolder();
  async function findings(changed = {}) {
    const probes = (config) => ({ ...probesFor(config, dataDir), engine: async () => {} });
    const all = await diagnose({ env: { ...env, ...changed }, overrides }, dataDir, probes);
    return ["database", "artifacts"].map((name) => Object.values(all.find(({ check }) => check === name)).join(" "));
  }
  expect((await findings()).join("\n")).toMatch(/^database ok PostgreSQL \d+.*, empty.*\nartifacts ok/);
  expect(await query(url, "select * from pg_tables where schemaname = 'public'")).toHaveLength(0);

  const missing = Object.assign(new URL(url), { pathname: "missing", password: "hunter2" });
  const said = (await findings({ DATABASE_URL: missing.href, AWS_SECRET_ACCESS_KEY: "hunter2" })).join("\n");
  expect(said).toMatch(/^database failed Cannot connect .*\nartifacts failed/);
  expect(said).not.toContain("hunter2");
});

test("deleted text is in no table of PostgreSQL, no object of the bucket and no new backup", async () => {
  const { url, overrides, config } = await team();
  const { api, deleteAll } = await markedRuns(overrides);
  const db = await openPostgres(url, POOL_OPTIONS);
  onTestFinished(() => db.destroy());
  async function marked() {
    const found = [];
    for (const { schema, name } of await db.introspection.getTables()) {
      const { rows } = await sql`select 1 from ${sql.id(schema, name)} t where t::text like '%MARKER%'`.execute(db);
      if (rows.length > 0) found.push(name);
    }
    return found;
  }
  expect(await marked()).toEqual(expect.arrayContaining(["cached_replies", "dataset_rows", "run_samples"]));
  expect(await textOfBackup(config, api.dataDir)).toContain("MARKER");
  await deleteAll();
  expect(await marked()).toEqual([]);
  // It holds every object of the bucket.
  expect(await textOfBackup(config, api.dataDir)).not.toContain("MARKER");
});
