import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { apiAt } from "../../support/api.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";

const ROOT = join(import.meta.dirname, "../../..");
const PRIVATELY = ["--map-root-user", "--mount"];

export const canMount = spawnSync("unshare", [...PRIVATELY, "true"]).status === 0;

/** A tmpfs in a mount namespace of its own, which nothing else on the machine sees and which goes with the test. */
export async function smallDisk(megabytes: number) {
  const mount = scratchFolder();
  const script = `mount -t tmpfs -o size=${megabytes}m tmpfs "$0" && echo && exec cat`;
  const holder = spawn("unshare", [...PRIVATELY, "sh", "-c", script, mount], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void holder.kill());
  await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
  /** As this process reaches it. */
  const path = (...parts: string[]) => join(`/proc/${holder.pid}/root`, mount, ...parts);
  const { blocks, bsize } = statfsSync(path());
  expect(blocks * bsize).toBe(megabytes * 2 ** 20);
  const freeBytes = () => statfsSync(path()).bavail * bsize;

  /** `tunesmith serve`, with its data, its log and its output on this disk. */
  async function serve(overrides: readonly string[]) {
    const command = [process.execPath, "--import", "tsx", "src/main.ts", "serve", "--port", "0"];
    const inside = ["--target", `${holder.pid}`, "--user", "--mount", "--preserve-credentials", `--wd=${ROOT}`];
    const logged = ["sh", "-c", 'exec "$@" >> "$0/log" 2>&1', mount];
    const settings = ["--data-dir", join(mount, "data"), "engine.threads=1", ...overrides];
    const announced = path("data/server-url");
    rmSync(announced, { force: true });
    const child = spawn("nsenter", [...inside, ...logged, ...command, ...settings], { stdio: "inherit" });
    const exited = once(child, "exit");
    const stop = async (signal: NodeJS.Signals) => {
      child.kill(signal);
      await exited;
    };
    onTestFinished(() => stop("SIGKILL"));
    const url = () => (existsSync(announced) ? readFileSync(announced, "utf8") : "");
    await expect.poll(() => url() !== "" || child.exitCode !== null, { timeout: 180_000 }).toBe(true);
    expect(child.exitCode, readFileSync(path("log"), "utf8").slice(-2000)).toBeNull();
    return { ...apiAt(url()), url: url(), stop };
  }

  return {
    path,
    freeBytes,
    serve,
    free: () => rmSync(path("filler"), { force: true }),
    fill(leaving = 0) {
      try {
        appendFileSync(path("filler"), Buffer.alloc(Math.max(freeBytes() - leaving, 0)));
      } catch (error) {
        // The service wrote meanwhile.
        if (error.code !== "ENOSPC") throw error;
      }
    },
  };
}
