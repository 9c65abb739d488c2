import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { apiAt } from "../../support/api.ts";

const FROM_SOURCE = ["--import", import.meta.resolve("tsx"), join(import.meta.dirname, "../../../src/main.ts")];
const TSCONFIG = join(import.meta.dirname, "../../../tsconfig.json");

export interface ClusterOptions {
  readonly database: string;
  readonly bucket: { endpoint: string; bucket: string; accessKey: string; secretKey: string };
  /** The rest of tunesmith.yaml. */
  readonly config?: object;
  /** The built command's script. By default the source is run. */
  readonly bin?: string;
}

/** Real processes that share a database, a bucket and a project folder. The caller must `close` it. */
export function cluster({ database, bucket, config, bin }: ClusterOptions) {
  const project = mkdtempSync(join(tmpdir(), "tunesmith-cluster-"));
  const artifacts = { type: "s3", bucket: bucket.bucket, endpoint: bucket.endpoint };
  const settings = { database: { type: "postgres" }, artifacts, engine: { threads: 1 }, ...config };
  writeFileSync(join(project, "tunesmith.yaml"), JSON.stringify(settings));
  const secrets = {
    DATABASE_URL: database,
    AWS_ACCESS_KEY_ID: bucket.accessKey,
    AWS_SECRET_ACCESS_KEY: bucket.secretKey,
  };
  const env = { ...process.env, ...secrets, TSX_TSCONFIG_PATH: TSCONFIG };
  const started = [];

  function launch(args: readonly string[]) {
    const dataDir = join(project, `node-${started.length}`);
    const child = spawn(process.execPath, [...(bin ? [bin] : FROM_SOURCE), ...args, "--json", "--data-dir", dataDir], {
      cwd: project,
      env,
    });
    const log: string[] = [];
    createInterface(child.stderr).on("line", (line) => log.push(line));
    const exited = once(child, "exit").then(([code]) => code);
    /** Resolves to the exit code. */
    const kill = (signal: NodeJS.Signals = "SIGKILL") => {
      child.kill(signal);
      return exited;
    };
    started.push({ kill, log });
    return { child, log, exited, kill };
  }

  async function node(args: readonly string[]) {
    const launched = launch([...args, "--port", "0"]);
    const [said] = await Promise.race([once(launched.child.stdout, "data"), launched.exited.then(() => ["{}"])]);
    const { url } = JSON.parse(said);
    if (!url) throw new Error(`tunesmith ${args[0]} did not start: ${said}\n${launched.log.join("\n")}`);
    return { ...launched, ...apiAt(url), url };
  }

  return {
    api: (...overrides: string[]) => node(["serve", "--no-worker", ...overrides]),
    worker: (...overrides: string[]) => node(["worker", ...overrides]),
    /** Any other command, which starts a private server. */
    async command(...args: string[]) {
      const { child, log, exited } = launch(args);
      return { output: JSON.parse(await text(child.stdout)), code: await exited, log };
    },
    config: () => loadConfig({ file: join(project, "tunesmith.yaml"), env }),
    /** Of every process, dead or alive. */
    log: (): string[] => started.flatMap(({ log }) => log),
    async close() {
      await Promise.all(started.map(({ kill }) => kill()));
      rmSync(project, { recursive: true, force: true });
    },
  };
}
