import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import Libsql from "libsql";
import { BIN, memoryGb, withService } from "./service.ts";

const ROWS = 100_000;
const ROW_BYTES = 1000;

function* rows(): Generator<string> {
  for (let i = 0; i < ROWS; i++) yield `${JSON.stringify({ text: randomBytes(ROW_BYTES / 2).toString("hex") })}\n`;
}

/** Backs up and restores three datasets of 100 MB, then deletes two, the second from a file of the older kind. */
export function maintenance(): Promise<void> {
  return withService([], async ({ folder, client }) => {
    const file = join(folder, "tunesmith.db");
    const megabytes = () => Math.round((statSync(file).size + statSync(`${file}-wal`).size) / 1e6);
    for (const name of ["a", "b", "c"]) await client.addDataset({ name, content: Readable.from(rows()) });
    console.log(`\nMaintenance, with a database of ${megabytes()} MB`);
    await timeCommand("backup", join(folder, "backup.tar"), "--data-dir", folder);
    await timeCommand("restore", join(folder, "backup.tar"), "--data-dir", join(folder, "restored"));

    async function timeDeletion(label: string, name: string) {
      const [before, start] = [megabytes(), performance.now()];
      let [over, longest] = [false, 0];
      const deleting = client.deleteDataset(name).finally(() => (over = true));
      while (!over) {
        const asked = performance.now();
        await client.dataset("c");
        longest = Math.max(longest, performance.now() - asked);
      }
      await deleting;
      const took = `${seconds(start)} s, and another request waited at most ${Math.round(longest)} ms`;
      console.log(`  ${label}: ${before} MB to ${megabytes()} MB in ${took}`);
    }
    await timeDeletion("delete", "a");
    new Libsql(file).exec(
      "PRAGMA auto_vacuum = NONE; PRAGMA user_version = 0; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)",
    );
    await timeDeletion("delete, with the one rewrite of an older file", "b");
  });
}

async function timeCommand(...args: string[]): Promise<void> {
  const start = performance.now();
  const child = spawn(process.execPath, [BIN, ...args], { stdio: "ignore" });
  const exited = once(child, "exit");
  let peak = 0;
  for (; child.exitCode === null; await sleep(50)) peak = Math.max(peak, memoryGb(child.pid));
  if ((await exited)[0] !== 0) throw new Error(`tunesmith ${args[0]} failed.`);
  console.log(`  ${args[0]}: ${seconds(start)} s, peak memory ${Math.round(1000 * peak)} MB`);
}

function seconds(since: number): string {
  return ((performance.now() - since) / 1000).toFixed(1);
}
