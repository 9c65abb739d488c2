import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

const HAS_PROCESS_GROUPS = process.platform !== "win32";

/** Starts a program without a shell, in a group that ends with it. */
export function spawnGroup(
  command: string,
  args: readonly string[],
  { cwd, env }: { cwd?: string; env: NodeJS.ProcessEnv },
): ChildProcessWithoutNullStreams {
  const child = spawn(command, args, { cwd, env, detached: HAS_PROCESS_GROUPS, windowsHide: true });
  // A child that it leaves behind would hold the pipes open.
  child.on("exit", () => killGroup(child));
  return child;
}

/** The command is often a launcher, and the real program its child. */
export function killGroup(child: ChildProcess): void {
  try {
    if (HAS_PROCESS_GROUPS && child.pid) process.kill(-child.pid, "SIGKILL");
    else child.kill();
  } catch {
    // The group has already ended.
  }
}
