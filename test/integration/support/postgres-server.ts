import { execFile, execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "../../reference/support/free-port.ts";
import { findProgram, untilReady, usesDocker } from "./programs.ts";

const USER = "tunesmith";
/** No test cuts the power, so commits need not wait for the disk. */
const SETTINGS = ["-c", "fsync=off", "-c", "max_connections=300"];

/** A private PostgreSQL on loopback. The caller must `stop` it. */
export async function postgresServer() {
  const [port, password] = [await freePort(), randomUUID()];
  const url = `postgres://${USER}:${password}@127.0.0.1:${port}/postgres`;
  const server = await (usesDocker() ? inContainer : fromPrograms)(port, password);
  const ready = () => untilReady("PostgreSQL", () => query(url, "select 1"));
  await ready();
  return {
    url,
    stop: server.stop,
    /** Cuts every connection off. `meanwhile` runs while the server is down. */
    async restart(meanwhile?: () => unknown) {
      await server.down();
      try {
        await meanwhile?.();
      } finally {
        await server.up();
        await ready();
      }
    },
  };
}

/** One statement, on a connection of its own. */
export async function query(url: string, text: string) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

async function inContainer(port: number, password: string) {
  const { GenericContainer, Wait } = await import("testcontainers");
  const container = await new GenericContainer("postgres:17")
    .withEnvironment({ POSTGRES_USER: USER, POSTGRES_PASSWORD: password })
    .withCommand(["postgres", ...SETTINGS])
    // A port that Docker picks would change at a restart.
    .withExposedPorts({ container: 5432, host: port })
    .withWaitStrategy(Wait.forLogMessage(/ready to accept connections/, 2))
    .start();
  const docker = (command: string) => promisify(execFile)("docker", [command, container.getId()]);
  return { down: () => docker("stop"), up: () => docker("start"), stop: async () => void (await container.stop()) };
}

async function fromPrograms(port: number, password: string) {
  const programs = dirname(realpathSync(findProgram("initdb", "postgresql")));
  const folder = mkdtempSync(join(tmpdir(), "tunesmith-postgres-"));
  // PostgreSQL refuses to run as root.
  const nobody = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const owner = process.getuid?.() === 0 ? { uid: nobody("-u"), gid: nobody("-g") } : undefined;
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const run = (program: string, ...args: string[]) =>
    promisify(execFile)(join(programs, program), ["-D", "data", ...args], { cwd: folder, ...owner });

  writeFileSync(join(folder, "password"), password);
  // Most servers sort text by the rules of a language, unlike SQLite. This one does too, so that tests would notice.
  const collation = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"];
  await run("initdb", "-U", USER, "--pwfile=password", "--auth=scram-sha-256", "--no-sync", ...collation);
  const options = [...SETTINGS, "-h", "127.0.0.1", "-p", port, "-k", "''"].join(" ");
  const up = () => run("pg_ctl", "start", "--log=log", "--no-wait", "-o", options);
  await up();
  return {
    up,
    down: () => run("pg_ctl", "stop", "--mode=fast"),
    async stop() {
      await run("pg_ctl", "stop", "--mode=immediate");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
