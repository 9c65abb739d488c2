import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import { extname } from "node:path";
import { pathToFileURL } from "node:url";

/**
 * Has glibc put large allocations in huge pages, where Linux gives them only on request. A training step, which goes
 * through gigabytes of activations, then spends less time finding its pages. Other systems ignore the variable.
 */
export const HUGE_PAGES = { GLIBC_TUNABLES: "glibc.malloc.hugetlb=1" };

/**
 * Forks the module named `child` in the same folder as `parentUrl`. Messages in both directions may hold typed arrays.
 */
export function forkChild(parentUrl: string, args: readonly string[], nodeFlags: readonly string[] = []): ChildProcess {
  return fork(new URL(`child${extname(parentUrl)}`, parentUrl), args, {
    execArgv: [...nodeFlags, ...loaderFlags(parentUrl)],
    env: { ...HUGE_PAGES, ...process.env },
    serialization: "advanced",
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
}

/** The Node flags for a module's child process, which needs a TypeScript loader when run from source, as in tests. */
export function loaderFlags(moduleUrl: string): string[] {
  return extname(moduleUrl) === ".ts" ? ["--import", pathToFileURL(createRequire(moduleUrl).resolve("tsx")).href] : [];
}

/** Resolves when the child process has ended, with its exit code, signal or error as text. */
export function endOf(child: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    child.on("error", ({ message }) => resolve(message));
    child.on("exit", (code, signal) => resolve(signal ?? `exit code ${code}`));
  });
}

/** Called in a child process, to make it exit when its parent disconnects and not before. */
export function exitWithParent(title: string): void {
  process.title = title;
  // Ctrl-C and systemd signal the whole process group. The child ignores them, so that the parent decides when it
  // stops.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
  process.on("disconnect", () => process.exit());
}
