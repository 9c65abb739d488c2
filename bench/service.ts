import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { createClient, type TunesmithClient } from "../src/adapters/client/client.ts";
import { folderOwner } from "../src/app/composition/data-folder.ts";

export const BIN = join(import.meta.dirname, "../dist/main.js");

/** The built `tunesmith serve` on a new data folder, which `prepare` may fill, for as long as `use` takes. */
export async function withService(overrides: readonly string[], use, { logToFile = false, prepare } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "tunesmith-bench-"));
  await prepare?.(folder);
  const args = [BIN, "serve", "--port", "0", "--data-dir", folder, "log.level=warn", ...overrides];
  const log = logToFile ? openSync(join(folder, "log"), "a") : "inherit";
  const child = spawn(process.execPath, args, { cwd: folder, stdio: ["ignore", "ignore", log] });
  const exited = once(child, "exit");
  try {
    let url;
    while (!url && child.exitCode === null) url = await sleep(50).then(() => folderOwner(folder));
    if (!url) throw new Error("The service did not start.");
    return await use({ url, folder, pid: child.pid, client: createClient({ url }) });
  } finally {
    child.kill();
    await exited;
    rmSync(folder, { recursive: true });
  }
}

/** Starts a run and waits for it to succeed. */
export async function finishRun(client: TunesmithClient, spec: object, onEvent = (_event) => {}) {
  const { id } = await client.startRun(spec);
  for await (const event of client.events(id)) onEvent(event);
  const run = await client.run(id);
  if (run.status !== "succeeded") throw new Error(`${id} ${run.status}: ${run.error?.message}`);
  return run;
}

/** Of a process and its children, from Linux's /proc; NaN elsewhere. VmHWM is the peak, and VmRSS the present. */
export function memoryGb(pid: number, field: "VmHWM" | "VmRSS" = "VmHWM"): number {
  if (process.platform !== "linux") return Number.NaN;
  const kilobytes = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children.reduce((sum, child) => sum + memoryGb(Number(child), field), (Number(kilobytes ?? 0) * 1024) / 1e9);
}

const HEALTH_WATCHER = `
  const { parentPort, workerData: url } = require("node:worker_threads");
  let stopping = false;
  parentPort.once("message", () => { stopping = true; });
  const probe = async () => { if (!(await fetch(url + "/healthz")).ok) throw new Error("/healthz failed."); };
  (async () => {
    await probe();
    parentPort.postMessage("ready");
    let slowest = 0;
    while (!stopping) {
      const start = performance.now();
      await probe();
      slowest = Math.max(slowest, performance.now() - start);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    parentPort.postMessage(slowest);
  })();`;

/** Polls /healthz from another thread, which the benchmark's own work cannot delay. `stop` gives the slowest, in ms. */
export async function watchHealth(url: string) {
  const worker = new Worker(HEALTH_WATCHER, { eval: true, workerData: url, execArgv: [] });
  await once(worker, "message");
  return {
    async stop(): Promise<number> {
      worker.postMessage("stop");
      const [slowest] = await once(worker, "message");
      await worker.terminate();
      return Math.round(slowest);
    },
  };
}
