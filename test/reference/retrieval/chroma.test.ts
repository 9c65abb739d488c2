import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { ChromaVectorStore } from "../../../src/adapters/vectors/chroma-vector-store.ts";
import { backUpTo, restoreFrom } from "../../../src/app/composition/backup.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { vectorSettingsSchema } from "../../../src/app/config/service-settings.ts";
import { vectorStoreContract } from "../../../src/testing/contracts/vector-store.ts";
import { configFile } from "../../support/chat-providers.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { freePort } from "../support/free-port.ts";
import { pythonEnv } from "../support/python.ts";

const port = await freePort();
const vectors = { type: "chroma", base_url: `http://127.0.0.1:${port}` };

beforeAll(async () => {
  const { executable } = await pythonEnv("chroma", ["chromadb==1.5.9"]);
  const folder = mkdtempSync(join(tmpdir(), "tunesmith-chroma-"));
  const options = ["--path", folder, "--host", "127.0.0.1", "--port", String(port)];
  const env = { ...process.env, ANONYMIZED_TELEMETRY: "False" };
  const server = spawn(join(dirname(executable), "chroma"), ["run", ...options], { env, stdio: "ignore" });
  const exited = once(server, "exit");
  await vi.waitFor(() => fetch(`${vectors.base_url}/api/v2/heartbeat`), { timeout: 60_000, interval: 200 });
  return async () => {
    server.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true });
  };
}, 600_000);

vectorStoreContract(() => {
  const store = new ChromaVectorStore(vectorSettingsSchema.parse(vectors), {});
  onTestFinished(() => store.close());
  return store;
});

test("the service gives the same revision and matches on Chroma as on libsql", async () => {
  const documents = ["red apples", "green apples", "blue whales"].map((text, n) => ({ text, metadata: { n } }));
  async function tour(config) {
    const api = await serve({ configFile: configFile(config) });
    await api.post("/v1/collections", { name: "tour", embedder: "builtin/hash" });
    await api.post("/v1/collections/tour/documents", { documents });
    const { revision } = (await api.post("/v1/collections/tour/delete", { where: { n: 0 } })).body;
    return { revision, matches: (await api.post("/v1/collections/tour/query", { text: "apples" })).body.data };
  }
  const { revision, matches } = await tour({});
  expect(matches).toHaveLength(2);
  const near = matches.map((match) => ({ ...match, score: expect.closeTo(match.score, 5) }));
  expect(await tour({ vectors })).toEqual({ revision, matches: near });
  const heard = await fetch(
    `${vectors.base_url}/api/v2/tenants/default_tenant/databases/default_database/collections/tunesmith.tour`,
  );
  expect(heard.status).toBe(200);
});

test("a backup's embedded collections are restored into Chroma, but never over one that is there", async () => {
  const laptop = await serve();
  await laptop.post("/v1/collections", { name: "moved", embedder: "builtin/hash" });
  await laptop.post("/v1/collections/moved/documents", { documents: ["cats meow", "dogs bark"] });
  const [backup, dataDir, file] = [join(scratchFolder(), "backup.tar"), scratchFolder(), configFile({ vectors })];
  await backUpTo(backup, loadConfig({ env: {} }), laptop.dataDir, () => {});

  const restoreInto = (folder) => restoreFrom(backup, loadConfig({ file, env: {} }), folder, () => {});
  await restoreInto(dataDir);
  const moved = await serve({ dataDir, configFile: file });
  for (const path of ["/v1/collections/moved", "/v1/collections/moved/documents"]) {
    const { status, body } = await moved.call(path);
    expect({ status, body }).toEqual({ status: 200, body: (await laptop.call(path)).body });
  }
  await expect(restoreInto(scratchFolder())).rejects.toThrow('The vector store has "moved"');
});
