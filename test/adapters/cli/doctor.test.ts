import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connectLibsql } from "../../../src/adapters/sql/libsql/libsql.ts";
import { migrate } from "../../../src/adapters/sql/migrate.ts";
import { probesFor } from "../../../src/app/composition/doctor.ts";
import { checkMemory, checkNode, judgeSpace } from "../../../src/app/operations/doctor/checks.ts";
import { diagnose, salvageConfig } from "../../../src/app/operations/doctor/doctor.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { project } from "./run-cli.ts";

const BROKEN = `
server: { host: 0.0.0.0, prot: 80 }
providers:
  router: { type: openai, base_url: "http://127.0.0.1:9", api_key_env: ROUTER_KEY }
  claude: { type: anthropic }
  box: { type: tinker }
models:
  on-box: { provider: box, model: a/b }
  my-judge: { provider: ruoter, model: x }
`;

/** Without the engine, whose process takes a second to start. */
async function findings(dataDir: string, overrides: string[] = [], env = {}) {
  const all = await diagnose({ env, overrides }, dataDir, (config) => ({
    ...probesFor(config, dataDir),
    engine: async () => {},
  }));
  return Object.fromEntries(all.map(({ check, status, message }) => [check, `${status}: ${message}`]));
}

test("a broken config gets each of its faults and all the other checks, with no secret and nothing written", async () => {
  const { run, path } = project({ "tunesmith.yaml": BROKEN, ".env": "ROUTER_KEY=sk-secret" });
  const { code, stdout, stderr } = await run("doctor", "--json", "--config", path("tunesmith.yaml"));
  const report = JSON.parse(stdout);
  const said = (check) =>
    report.findings.filter((each) => each.check === check).map((each) => `${each.status}: ${each.message}`);
  expect([code, report.ok]).toEqual([1, false]);
  expect(said("config")).toEqual([
    expect.stringMatching(/^failed: server.prot: unknown key/),
    expect.stringMatching(/^failed: providers.box.base_url: /),
    expect.stringMatching(/^failed: models.my-judge: .*"router"/),
  ]);
  expect(said("providers.router")).toEqual(["ok: ROUTER_KEY is set."]);
  expect(said("providers.claude")[0]).toMatch(/^failed: ANTHROPIC_API_KEY is not set/);
  expect(said("keys")[0]).toMatch(/^failed: .*tunesmith keys create/);
  expect([...said("engine"), ...said("node")]).toEqual([expect.stringMatching(/^ok/), expect.stringMatching(/^ok/)]);
  expect(stdout + stderr).not.toContain("sk-secret");
  expect(readdirSync(path(".")).sort()).toEqual([".env", "tunesmith.yaml"]);
});

test("a config that is not YAML is reported without quoting it", () => {
  const { path } = project({ "bad.yaml": "key: sk-secret: [" });
  const { config, faults } = salvageConfig({ file: path("bad.yaml"), env: {}, overrides: ["server.port=1"] });
  expect([config.server.port, faults.length]).toEqual([1, 1]);
  expect(faults[0]).toMatch(/line 1/);
  expect(faults[0]).not.toContain("sk-secret");
});

test("beside a running service it sees the schema and the keys", async () => {
  const api = await serve();
  await api.post("/v1/keys", { name: "ann", access: "full" });
  expect(await findings(api.dataDir, ["server.host=0.0.0.0"])).toMatchObject({
    database: expect.stringMatching(/^ok: SQLite .*which is current/),
    keys: expect.stringMatching(/^ok: .*1 stored key/),
  });
});

test("an older database is left as it is, and a newer or a damaged one fails", async () => {
  const dataDir = scratchFolder();
  const file = join(dataDir, "tunesmith.db");
  const db = connectLibsql(file);
  await migrate(db, "002-leaderboards");
  const state = () => readdirSync(dataDir).map((name) => [name, statSync(join(dataDir, name)).size]);
  const before = state();
  expect((await findings(dataDir)).database).toMatch(/^ok: .*002-leaderboards, which the next start upgrades/);
  expect(state()).toEqual(before);
  await db.insertInto("kysely_migration").values({ name: "999-later", timestamp: "" }).execute();
  expect((await findings(dataDir)).database).toMatch(/^failed: A newer tunesmith/);
  await db.destroy();

  const damaged = scratchFolder();
  writeFileSync(join(damaged, "tunesmith.db"), "x".repeat(8192));
  expect((await findings(damaged)).database).toMatch(/^failed: .*not a database.*backup/);
  expect((await findings(join(damaged, "tunesmith.db", "data"))).disk).toMatch(/^failed: .*is not a folder/);
});

test("Node, disk and memory are judged by their limits", () => {
  expect(["20.9.0", "20.19.0", "100.0.0"].map((each) => checkNode(each, ">=20.19").status)).toEqual([
    "failed",
    "ok",
    "ok",
  ]);
  expect([5e7, 5e8, 5e9].map((free) => judgeSpace("disk", "data", free, "move").status)).toEqual([
    "failed",
    "warning",
    "ok",
  ]);
  const memory = { total: 8e9, inContainer: true, available: 1e9, planned: 8e9, parameters: 1.4e9 };
  expect(checkMemory(memory)).toMatchObject({
    status: "ok",
    message: expect.stringMatching(/container's.*1.4 billion/),
  });
  expect(checkMemory({ ...memory, planned: 9e9 }).message).toContain("Lower it");
  expect(checkMemory({ ...memory, parameters: 1e6 }).status).toBe("warning");
});
