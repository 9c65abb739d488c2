import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const START_MS = 90_000;

/** TUNESMITH_SERVERS, a folder of programs, is preferred to Docker. */
export function usesDocker() {
  return !process.env.TUNESMITH_SERVERS && spawnSync("docker", ["info"], { timeout: 20_000 }).status === 0;
}

export function findProgram(name: string, condaPackage: string) {
  const debian = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  const folders = [
    process.env.TUNESMITH_SERVERS,
    ...(process.env.PATH ?? "").split(delimiter),
    ...debian.map((version) => join(DEBIAN_POSTGRES, version, "bin")),
  ];
  const found = folders.flatMap((folder) => (folder ? join(folder, name) : [])).find((path) => existsSync(path));
  if (found) return found;
  throw new Error(
    `The integration tests need a running Docker, or the program ${name}. To install it: ` +
      `micromamba create -p DIR -c conda-forge ${condaPackage}, then set TUNESMITH_SERVERS=DIR/bin.`,
  );
}

/** Repeats `probe` until it does not throw. */
export async function untilReady(what: string, probe: () => Promise<unknown>) {
  for (const deadline = Date.now() + START_MS; ; await sleep(100)) {
    try {
      return await probe();
    } catch (cause) {
      if (Date.now() > deadline) throw new Error(`${what} did not start.`, { cause });
    }
  }
}
