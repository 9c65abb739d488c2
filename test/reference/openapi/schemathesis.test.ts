import { execFile } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { postgresServer } from "../../integration/support/postgres-server.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { canIsolate, LOOPBACK_ONLY } from "../support/loopback.ts";
import { pythonEnv } from "../support/python.ts";

/** A private PostgreSQL, by way of a socket file, which can be reached from another network namespace. */
async function postgres() {
  const server = await postgresServer();
  onTestFinished(server.stop);
  const [url, folder] = [new URL(server.url), scratchFolder()];
  const bridge = createServer((inner) => pipeline(inner, connect(Number(url.port), url.hostname), inner, () => {}));
  await once(bridge.listen(join(folder, `.s.PGSQL.${url.port}`)), "listening");
  onTestFinished(() => void bridge.close());
  url.searchParams.set("host", folder);
  const artifacts = { TUNESMITH_ARTIFACTS__TYPE: "folder", TUNESMITH_ARTIFACTS__PATH: scratchFolder() };
  return { TUNESMITH_DATABASE__TYPE: "postgres", DATABASE_URL: url.href, ...artifacts };
}

const DATABASES = { libsql: async () => ({}), PostgreSQL: postgres };

test.skipIf(!canIsolate()).each(Object.keys(DATABASES))(
  "on %s, schemathesis finds no 5xx and no answer that the OpenAPI document does not describe",
  async (database) => {
    const python = await pythonEnv("schemathesis", ["schemathesis==4.32.5"]);
    const folder = scratchFolder();
    // Generated model and dataset names reach neither the Hub nor anything that was cached from it.
    const offline = { HF_HUB_OFFLINE: "1", HF_HOME: folder, HF_HUB_CACHE: folder };
    const env = { ...process.env, ...offline, ...(await DATABASES[database]()) };
    const trial = [
      process.execPath,
      "--import",
      "tsx",
      join(import.meta.dirname, "trial.ts"),
      python.executable,
      folder,
    ];
    const { code, stdout, stderr } = await promisify(execFile)("unshare", [...LOOPBACK_ONLY, ...trial], {
      env,
      maxBuffer: 2 ** 28,
    }).catch((failure) => failure);

    console.log(stdout.match(/^.*(\d generated|operations succeeded).*$/gm)?.join("\n"));
    expect(code, stdout + stderr).toBeUndefined();
    // Refusals alone would prove little.
    const [, answered, all] = /(\d+) of (\d+) operations succeeded/.exec(stdout);
    expect(answered / all).toBeGreaterThan(0.8);
  },
);
