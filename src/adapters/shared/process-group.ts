import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

const HAS_PROCESS_GROUPS = process.platform !== "win32";

/** Starts a program without a shell, in its own process group. The group is killed when the program exits. */
export function spawnGroup(
  command: string,
  args: readonly string[],
  { cwd, env }: { cwd?: string; env: NodeJS.ProcessEnv },
): ChildProcessWithoutNullStreams {
  const child = spawn(command, args, { cwd, env, detached: HAS_PROCESS_GROUPS, windowsHide: true });
  // A process that the program leaves behind would keep its stdout and stderr open.
  child.on("exit", () => killGroup(child));
  return child;
}

/** Kills the whole process group, because a command is often a launcher that runs the real program as its child. */
export function killGroup(child: ChildProcess): void {
  try {
    if (HAS_PROCESS_GROUPS && child.pid) process.kill(-child.pid, "SIGKILL");
    else child.kill();
  } catch {
    // The process group has already ended.
  }
}
